#pragma once

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

void launch_empty(cudaStream_t stream);
void launch_20_us(cudaStream_t stream);

/* Launches each of the kernels named timed_... `count` times, on a busy or an idle stream. */
void launch_timed_kernels(cudaStream_t stream, long count);

#ifdef __cplusplus
}
#endif
