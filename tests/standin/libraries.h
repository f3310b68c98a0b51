/* What the stand-ins for cuFFT, cuSPARSE, cuDNN and NCCL have. A toolkit may lack their headers. */
#pragma once

#include "standin.h"

int cufftCreate(int *plan);
int cufftMakePlan1d(int plan, int length, int type, int batch, size_t *work_bytes);
int cufftPlan1d(int *plan, int length, int type, int batch);
int cufftExecC2C(int plan, void *input, void *output, int direction);
int cufftDestroy(int plan);

int cusparseCreate(void **handle);
int cusparseSetStream(void *handle, cudaStream_t stream);
int cusparseXcsrilu02_zeroPivot(void *handle, void *info, int *position);
int cusparseDestroy(void *handle);

int cudnnCreate(void **handle);
int cudnnSetStream(void *handle, cudaStream_t stream);
int cudnnBackendFinalize(void *descriptor);
int cudnnSetLRNDescriptor(void *descriptor, unsigned width, double alpha, double beta, double k);
int cudnnDestroy(void *handle);

struct nccl_id {
    char bytes[128];
};
struct nccl_config {
    int blocking;
};
int ncclGetVersion(int *version);
int ncclGetUniqueId(struct nccl_id *id);
int ncclCommInitRank(void **communicator, int count, struct nccl_id id, int rank);
int ncclCommInitRankConfig(void **communicator, int count, struct nccl_id id, int rank,
                           struct nccl_config *config);
int ncclCommInitAll(void **communicators, int count, const int *devices);
int ncclCommSplit(void *parent, int colour, int key, void **communicator,
                  struct nccl_config *config);
int ncclCommInitRankScalable(void **communicator, int count, int rank, int id_count,
                             struct nccl_id *ids, struct nccl_config *config);
int ncclCommShrink(void *parent, int *excluded, int excluded_count, void **communicator,
                   struct nccl_config *config, int flags);
int ncclCommGrow(void *parent, int count, const struct nccl_id *id, int rank, void **communicator,
                 struct nccl_config *config);

/* A name, a number for its kind, its root, and its parameters between the count and the
 * communicator. Each also has a form that ends in Config. */
#define NCCL_COLLECTIVES(EACH)                                   \
    EACH(ncclAllReduce, 2, 0, int type, int operation)           \
    EACH(ncclReduce, 3, root, int type, int operation, int root) \
    EACH(ncclBroadcast, 4, root, int type, int root)             \
    EACH(ncclAllGather, 5, 0, int type)                          \
    EACH(ncclReduceScatter, 6, 0, int type, int operation)       \
    EACH(ncclAlltoAll, 7, 0, int type)                           \
    EACH(ncclGather, 8, root, int type, int root)                \
    EACH(ncclScatter, 9, root, int type, int root)
#define NCCL_DECLARE(name, kind, root, ...)                                                  \
    int name(const void *input, void *output, size_t count, __VA_ARGS__, void *communicator, \
             cudaStream_t stream);                                                           \
    int name##Config(const void *input, void *output, size_t count, __VA_ARGS__,             \
                     void *communicator, cudaStream_t stream, const void *config);
NCCL_COLLECTIVES(NCCL_DECLARE)

int ncclBcast(void *buffer, size_t count, int type, int root, void *communicator,
              cudaStream_t stream);
int ncclPutSignal(const void *buffer, size_t count, int type, int peer, void *window, size_t offset,
                  int index, int context, unsigned flags, void *communicator, cudaStream_t stream);
int ncclSignal(int peer, int index, int context, unsigned flags, void *communicator,
               cudaStream_t stream);
int ncclWaitSignal(int count, void *signals, void *communicator, cudaStream_t stream);
int ncclSend(const void *buffer, size_t count, int type, int peer, void *communicator,
             cudaStream_t stream);
int ncclRecv(void *buffer, size_t count, int type, int peer, void *communicator,
             cudaStream_t stream);
int ncclGroupStart(void);
int ncclGroupEnd(void);
int ncclCommCount(void *communicator, int *count);
int ncclCommUserRank(void *communicator, int *rank);
int ncclCommGetAsyncError(void *communicator, int *status);
int ncclCommDestroy(void *communicator);
int ncclCommAbort(void *communicator);
int ncclMemAlloc(void **buffer, size_t bytes);
int ncclMemFree(void *buffer);
