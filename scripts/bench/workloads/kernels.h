#pragma once

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

void launch_empty(cudaStream_t stream);
void launch_20_us(cudaStream_t stream);

/* Launches each of the kernels named timed_... `count` times, on a busy or an idle stream. */
void launch_timed_kernels(cudaStream_t stream, long count);

/* Rounds of work on three streams that overlap, with the host's own work between them. */
void launch_pipeline(long rounds);

#ifdef __cplusplus
}
#endif
