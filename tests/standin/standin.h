/* For test programs in plain C, which compile far sooner than nvcc's. */
#pragma once

#include "compiler_api.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Declares a kernel at file scope, and registers it as nvcc's start-up code would. */
#define KERNEL(handle) KERNEL_NAMED(handle, #handle)
#define KERNEL_NAMED(handle, name)                                                              \
    static char handle[1];                                                                      \
    static void **handle##_binary;                                                              \
    static void handle##_unregister(void) {                                                     \
        __cudaUnregisterFatBinary(handle##_binary);                                             \
    }                                                                                           \
    __attribute__((constructor)) static void handle##_register(void) {                          \
        handle##_binary = __cudaRegisterFatBinary(handle);                                      \
        __cudaRegisterFunction(handle##_binary, handle, NULL, name, -1, NULL, NULL, NULL, NULL, \
                               NULL);                                                           \
        atexit(handle##_unregister);                                                            \
    }

#define LAUNCH(kernel, stream) \
    cudaLaunchKernel(kernel, (dim3){1, 1, 1}, (dim3){32, 1, 1}, NULL, 0, stream)

/* Ends the program with status 99 unless the call, of any API, gives that status. */
#define EXPECT(status, call) expect_status(status, (int)(call), #call, __LINE__)
#define OK(call) EXPECT(0, call)

static inline void expect_status(int expected, int got, const char *call, int line) {
    if (got != expected) {
        fprintf(stderr, "line %d: %s gave %d, not %d\n", line, call, got, expected);
        exit(99);
    }
}
