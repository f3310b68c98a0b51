/* The driver's header with every ABI variant under its exported name, not hidden by macros. */
#pragma once

#define __CUDA_API_VERSION_INTERNAL
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <stdbool.h>
#undef __CUDA_API_VERSION_INTERNAL

static inline bool stream_is_default(CUstream stream) {
    return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}
