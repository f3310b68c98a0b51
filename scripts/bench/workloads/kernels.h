#pragma once

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

void launch_empty(cudaStream_t stream);
void launch_20_us(cudaStream_t stream);
void launch_1_ms(cudaStream_t stream);
cudaError_t load_1_ms(void);

/* Waits for the device, and returns the error of any launch. */
cudaError_t finish_launches(void);

enum { SCALED_FLOATS = 1024 };
void launch_scale(cudaStream_t stream, float *values);

/* Launches `count` kernels, going round DISTINCT_KERNELS empty ones. */
enum { DISTINCT_KERNELS = 2048 };
void launch_distinct(cudaStream_t stream, long count);

/* Launches each of the kernels named timed_... `count` times, on a busy or an idle stream. */
void launch_timed_kernels(cudaStream_t stream, long count);

/* Rounds of work on three streams that overlap, with the host's own work between them. */
void launch_pipeline(long rounds);

#ifdef __cplusplus
}
#endif
