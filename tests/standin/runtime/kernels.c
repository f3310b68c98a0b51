/* The steps of a <<<>>> before the launch itself, and questions about kernels. */
#include "entry.h"

#include "../compiler_api.h"

/* A launch's arguments may themselves launch. */
static _Thread_local struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} configurations[4];
static _Thread_local size_t depth;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
    REQUIRE(depth < sizeof configurations / sizeof *configurations, cudaErrorMemoryAllocation);
    configurations[depth++] = (struct configuration){grid, block, shared_bytes, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       void *stream) {
    REQUIRE(depth > 0, cudaErrorMissingConfiguration);
    const struct configuration *top = &configurations[--depth];
    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->shared_bytes;
    ANSWER((cudaStream_t *)stream, top->stream);
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host_function) {
    ANSWER(kernel, (cudaKernel_t)host_function);
}

char __cudaInitModule(void **binary) {
    return (char)(entry_begin(NEED_CONTEXT) == cudaSuccess);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function) {
    ENTER(NEED_CONTEXT);
    CUfunction kernel;
    VALID(attributes);
    TRY(kernel_of(function, &kernel));
    *attributes = (struct cudaFuncAttributes){.ptxVersion = 90, .binaryVersion = 90};
    TRY(driver.cuFuncGetAttribute(&attributes->maxDynamicSharedSizeBytes,
                                  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel));
    FORWARD(cuFuncGetAttribute, &attributes->maxThreadsPerBlock,
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel);
}

cudaError_t cudaFuncSetAttribute(const void *function, enum cudaFuncAttribute attribute,
                                 int value) {
    ENTER(NEED_CONTEXT);
    CUfunction kernel;
    TRY(kernel_of(function, &kernel));
    FORWARD(cuFuncSetAttribute, kernel, (CUfunction_attribute)attribute, value);
}

static cudaError_t occupancy(int *blocks, const void *function, int threads, size_t shared_bytes) {
    CUfunction kernel;
    TRY(kernel_of(function, &kernel));
    FORWARD(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, kernel, threads, shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function,
                                                          int threads, size_t shared_bytes) {
    ENTER(NEED_CONTEXT);
    return occupancy(blocks, function, threads, shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks,
                                                                   const void *function,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
    ENTER(NEED_CONTEXT);
    return occupancy(blocks, function, threads, shared_bytes);
}
