/* Stream-ordered pools. They reserve in steps, and release at a synchronise. */
#include "memory.h"

#include <utlist.h>

#define RESERVE_STEP (32 * MIB)

struct CUmemPoolHandle_st {
    struct handle handle;
    CUmemoryPool next;
    int device;
    bool on_host, destroyed;
    cuuint64_t threshold, reserved, most_reserved, used, most_used;
};

static CUmemoryPool pools;

static CUmemoryPool create(int device) {
    CUmemoryPool pool = handle_create(HANDLE_POOL, sizeof *pool, NULL);
    pool->device = device;
    LL_PREPEND(pools, pool);
    return pool;
}

static CUmemoryPool default_pool(int device) {
    if (!devices[device].default_pool)
        devices[device].default_pool = create(device);
    return devices[device].default_pool;
}

CUmemoryPool pool_of_device(int device) {
    return devices[device].current_pool ? devices[device].current_pool : default_pool(device);
}

static bool is_pool(CUmemoryPool pool) {
    return handle_is(pool, HANDLE_POOL) && !pool->destroyed;
}

static void reserve(CUmemoryPool pool, size_t bytes) {
    if (!pool->on_host)
        devices[pool->device].used_bytes += bytes - pool->reserved;
    pool->reserved = bytes;
    pool->most_reserved = bytes > pool->most_reserved ? bytes : pool->most_reserved;
}

static void trim(CUmemoryPool pool, size_t keep) {
    if (keep < pool->reserved)
        reserve(pool, round_up(keep > pool->used ? keep : pool->used, RESERVE_STEP));
}

CUresult pool_allocate(CUmemoryPool pool, size_t size, CUdeviceptr *address) {
    VALID(is_pool(pool));
    REQUIRE(size <= pool->reserved - pool->used + device_free_bytes(pool->device),
            CUDA_ERROR_OUT_OF_MEMORY);
    pool->used += size;
    pool->most_used = pool->used > pool->most_used ? pool->used : pool->most_used;
    if (pool->used > pool->reserved)
        reserve(pool, round_up(pool->used, RESERVE_STEP));
    struct block *block =
        block_create(pool->on_host ? BLOCK_PINNED : BLOCK_POOL, size, pool->device, NULL);
    block->pool = pool;
    ANSWER(address, block->address);
}

void pool_give_back(CUmemoryPool pool, size_t size) {
    pool->used -= size;
}

void pools_release_spare(void) {
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        trim(pool, pool->destroyed ? 0 : pool->threshold);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
    ENTER(NEED_LOCK);
    VALID_DEVICE(device);
    ANSWER(pool, default_pool(device));
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) {
    ENTER(NEED_LOCK);
    VALID_DEVICE(device);
    ANSWER(pool, pool_of_device(device));
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
    ENTER(NEED_LOCK);
    VALID_DEVICE(device);
    VALID(is_pool(pool) && pool->device == device);
    devices[device].current_pool = pool;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    ENTER(NEED_LOCK);
    VALID(pool && properties);
    int device = location_device(properties->location);
    VALID_DEVICE(device);
    *pool = create(device);
    (*pool)->on_host = location_is_host(properties->location);
    return CUDA_SUCCESS;
}

/* Its live blocks stay valid. */
CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    ENTER(NEED_LOCK);
    VALID(is_pool(pool) && pool != devices[pool->device].default_pool);
    if (devices[pool->device].current_pool == pool)
        devices[pool->device].current_pool = NULL;
    pool->destroyed = true;
    trim(pool, 0);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
    ENTER(NEED_LOCK);
    VALID(is_pool(pool));
    trim(pool, keep);
    return CUDA_SUCCESS;
}

static cuuint64_t *field(CUmemoryPool pool, CUmemPool_attribute attribute) {
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return &pool->threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return &pool->reserved;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return &pool->most_reserved;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return &pool->used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return &pool->most_used;
    default:
        return NULL;
    }
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER(NEED_LOCK);
    const cuuint64_t *kept = is_pool(pool) ? field(pool, attribute) : NULL;
    VALID(kept);
    ANSWER((cuuint64_t *)value, *kept);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER(NEED_LOCK);
    if (is_pool(pool) && value && attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return CUDA_SUCCESS; /* how memory may be reused */
    cuuint64_t *kept = is_pool(pool) ? field(pool, attribute) : NULL;
    VALID(value && kept != &pool->reserved && kept != &pool->used);
    ANSWER(kept, *(cuuint64_t *)value);
}
