/* Stream-ordered allocation. In a capture it only adds nodes. */
#include "../capture.h"
#include "../graphs.h"
#include "../memory.h"

static CUresult allocate(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream) {
    RESOLVE(stream);
    TRY(capture_check_use(stream));
    int device = stream->context->device;
    if (size == 0 || !address)
        ANSWER(address, 0);
    if (!stream->capture)
        return pool_allocate(pool ? pool : pool_of_device(device), size, address);
    REQUIRE(size <= settings.device_bytes, CUDA_ERROR_OUT_OF_MEMORY);
    struct work work = graph_memory_plan(size, device);
    *address = work.to.address;
    return stream_submit(stream, &work);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) {
    ENTER(NEED_LOCK);
    return allocate(address, size, NULL, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream) {
    ENTER(NEED_LOCK);
    VALID(pool);
    return allocate(address, size, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    if (!address)
        return CUDA_SUCCESS;
    return stream_submit(
        stream, &(struct work){.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .to.address = address});
}

/* The whole block moves. */
static CUresult prefetch(CUdeviceptr address, CUmemLocation where, CUstream stream) {
    RESOLVE(stream);
    struct block *block = block_at(address);
    VALID(block && block->kind == BLOCK_MANAGED);
    block_migrate(block, where.type == CU_MEM_LOCATION_TYPE_DEVICE);
    return stream_submit(stream, &(struct work){.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUmemLocation where, unsigned flags,
                            CUstream stream) {
    ENTER(NEED_LOCK);
    return prefetch(address, where, stream);
}

CUresult cuMemPrefetchBatchAsync(CUdeviceptr *addresses, size_t *sizes, size_t count,
                                 CUmemLocation *places, size_t *first_of_place, size_t place_count,
                                 unsigned long long flags, CUstream stream) {
    ENTER(NEED_LOCK);
    VALID(addresses && sizes && places);
    for (size_t i = 0; i < count; i++)
        TRY(prefetch(addresses[i], places[0], stream));
    return CUDA_SUCCESS;
}
