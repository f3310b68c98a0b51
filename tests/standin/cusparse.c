/* A little of cuSPARSE. A handle is its 1 MiB of device memory. */
#include "libraries.h"

enum { NOT_INITIALIZED = 1, ALLOC_FAILED = 2, ZERO_PIVOT = 9 };

int cusparseCreate(void **handle) {
    return cudaMalloc(handle, MIB) == cudaSuccess ? 0 : ALLOC_FAILED;
}

int cusparseSetStream(void *handle, cudaStream_t stream) {
    return handle ? 0 : NOT_INITIALIZED;
}

int cusparseXcsrilu02_zeroPivot(void *handle, void *info, int *position) {
    *position = 0;
    return handle ? ZERO_PIVOT : NOT_INITIALIZED;
}

int cusparseDestroy(void *handle) {
    return handle && cudaFree(handle) == cudaSuccess ? 0 : NOT_INITIALIZED;
}
