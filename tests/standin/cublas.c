/* A little of cuBLAS, which like the real one hides a stripped runtime. It computes nothing. */
#include "standin.h"

#include <cublas_v2.h>

static const size_t WORKSPACE_BYTES = 8 * MIB, CACHE_BYTES = 32 * MIB;

struct cublasContext {
    void *workspace;
    cudaEvent_t event;
    cudaStream_t stream;
};

KERNEL(simulated_sgemm)

cublasStatus_t cublasCreate(cublasHandle_t *created) {
    struct cublasContext parts = {0};
    int device;
    if (cudaGetDevice(&device) != cudaSuccess)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (cudaMalloc(&parts.workspace, WORKSPACE_BYTES) != cudaSuccess)
        return CUBLAS_STATUS_ALLOC_FAILED;
    cudaEventCreate(&parts.event);
    *created = malloc(sizeof parts);
    if (!*created)
        abort();
    **created = parts;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    cudaEventDestroy(handle->event);
    cudaFree(handle->workspace);
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

/* Its cache is never freed, and it does without one if memory is short. */
cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa,
                           cublasOperation_t transb, int m, int n, int k, const float *alpha,
                           const float *A, int lda, const float *B, int ldb, const float *beta,
                           float *C, int ldc) {
    static void *cache;
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (m < 0 || n < 0 || k < 0 || lda < m || ldb < k || ldc < m)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!cache)
        cudaMalloc(&cache, CACHE_BYTES);
    return LAUNCH(simulated_sgemm, handle->stream) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                  : CUBLAS_STATUS_EXECUTION_FAILED;
}
