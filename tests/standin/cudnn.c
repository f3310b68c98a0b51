/* A little of cuDNN. A handle is its 2 MiB of device memory, and no engine suits any graph. */
#include "libraries.h"

enum { NOT_INITIALIZED = 1001, BAD_PARAM = 2000, NULL_POINTER = 2002, NOT_SUPPORTED = 3000 };

int cudnnCreate(void **handle) {
    return cudaMalloc(handle, 2 * MIB) == cudaSuccess ? 0 : NOT_INITIALIZED;
}

int cudnnSetStream(void *handle, cudaStream_t stream) {
    return handle ? 0 : NULL_POINTER;
}

int cudnnBackendFinalize(void *descriptor) {
    return descriptor ? NOT_SUPPORTED : BAD_PARAM;
}

int cudnnSetLRNDescriptor(void *descriptor, unsigned width, double alpha, double beta, double k) {
    return beta >= 0.01 && k >= 1e-5 ? 0 : BAD_PARAM;
}

int cudnnDestroy(void *handle) {
    return handle && cudaFree(handle) == cudaSuccess ? 0 : BAD_PARAM;
}
