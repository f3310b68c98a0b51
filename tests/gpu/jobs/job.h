/* What the C jobs share. With the argument "leak", each leaks at the line that it marks. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LEAKS (argc > 1 && strcmp(argv[1], "leak") == 0)

#define OK(call) require_success((int)(call), #call)

static inline void require_success(int status, const char *call) {
    if (status != 0) {
        fprintf(stderr, "%s gave %d\n", call, status);
        exit(1);
    }
}

static inline void *on_device(const void *values, size_t bytes) {
    void *block;
    OK(cudaMalloc(&block, bytes));
    OK(cudaMemcpy(block, values, bytes, cudaMemcpyHostToDevice));
    return block;
}

static inline void print_first(const void *block) {
    float value;
    OK(cudaMemcpy(&value, block, sizeof value, cudaMemcpyDeviceToHost));
    printf("%g\n", value);
}
