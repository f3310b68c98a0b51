#pragma once

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check(cudaError_t status) {
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "calls: %s\n", cudaGetErrorName(status));
    exit(1);
}
