/* A little of NCCL. A communicator is its 6 MiB of device memory. Nothing is sent. */
#include "libraries.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>

enum { UNHANDLED_CUDA_ERROR = 1, INVALID_ARGUMENT = 4, IN_PROGRESS = 7, NO_COLOUR = -1 };

KERNEL(ncclDevKernel_Generic)
KERNEL(for_another_gpu)

/* On a thread of its own, the real one allocates, and tries kernels that may not suit the GPU. */
static void *prepare(void *communicator) {
    struct cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, for_another_gpu);
    return ncclMemAlloc(communicator, 6 * MIB) == 0 ? communicator : NULL;
}

static int make(void **communicator) {
    pthread_t thread;
    void *made = NULL;
    if (pthread_create(&thread, NULL, prepare, communicator) == 0)
        pthread_join(thread, &made);
    return made ? 0 : UNHANDLED_CUDA_ERROR;
}

int ncclGetUniqueId(struct nccl_id *id) {
    for (size_t i = 0; i < sizeof id->bytes; i++)
        id->bytes[i] = (char)i;
    return 0;
}

int ncclCommInitRank(void **communicator, int count, struct nccl_id id, int rank) {
    struct nccl_id expected;
    ncclGetUniqueId(&expected);
    bool is_valid = rank >= 0 && rank < count && memcmp(&id, &expected, sizeof id) == 0;
    return is_valid ? make(communicator) : INVALID_ARGUMENT;
}

int ncclCommInitRankConfig(void **communicator, int count, struct nccl_id id, int rank,
                           struct nccl_config *config) {
    int status = ncclCommInitRank(communicator, count, id, rank);
    return status == 0 && config && !config->blocking ? IN_PROGRESS : status;
}

int ncclCommInitAll(void **communicators, int count, const int *devices) {
    int status = 0;
    for (int i = 0; i < count && status == 0; i++)
        status = make(&communicators[i]);
    return status;
}

int ncclCommSplit(void *parent, int colour, int key, void **communicator,
                  struct nccl_config *config) {
    *communicator = NULL;
    return colour == NO_COLOUR ? 0 : make(communicator);
}

int ncclAllReduce(const void *input, void *output, size_t count, int type, int operation,
                  void *communicator, cudaStream_t stream) {
    if (!communicator)
        return INVALID_ARGUMENT;
    return LAUNCH(ncclDevKernel_Generic, stream) == cudaSuccess ? 0 : UNHANDLED_CUDA_ERROR;
}

int ncclCommDestroy(void *communicator) {
    return ncclMemFree(communicator);
}

int ncclCommAbort(void *communicator) {
    return ncclMemFree(communicator);
}

int ncclMemAlloc(void **buffer, size_t bytes) {
    return cudaMalloc(buffer, bytes) == cudaSuccess ? 0 : UNHANDLED_CUDA_ERROR;
}

int ncclMemFree(void *buffer) {
    return cudaFree(buffer) == cudaSuccess ? 0 : UNHANDLED_CUDA_ERROR;
}
