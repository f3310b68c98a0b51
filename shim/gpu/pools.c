#include "base/lock.h"
#include "gpu/driver.h"
#include "gpu/memory.h"
#include "record/ledger.h"
#include "support/intern.h"

DETAIL_TABLE(pools, "memory pools", 128 * KIB);

struct pool {
    CUmemoryPool handle;
    int device; /* NO_DEVICE once destroyed */
};

/* Keeps a pool from being destroyed while the shim asks about it. */
static PER_PROCESS struct lock asking;

void pool_created(CUmemoryPool handle, int device) {
    lock_take(&asking);
    struct pool *pool = intern(&pools, &handle, sizeof handle, sizeof *pool);
    if (pool)
        pool->device = device;
    lock_release(&asking);
}

void pool_forget(CUmemoryPool handle) {
    pool_created(handle, NO_DEVICE);
}

static uint64_t attribute_of(CUmemoryPool pool, CUmemPool_attribute name) {
    cuuint64_t value;
    return DRIVER_OK(cuMemPoolGetAttribute, pool, name, &value) ? value : 0;
}

static int64_t reserve_of(CUmemoryPool pool) {
    uint64_t reserved = attribute_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    uint64_t used = attribute_of(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
    return reserved > used ? (int64_t)(reserved - used) : 0;
}

/* Asking for the default pool may create it. */
static bool has_used_pools(int index) {
    const struct device *device = device_at(index);
    ledger_lock();
    bool used = device && device->peak[KIND_POOL] > 0;
    ledger_unlock();
    return used;
}

int64_t pools_reserve(int device) {
    CUmemoryPool standard;
    if (!has_used_pools(device))
        return 0;
    int64_t bytes =
        DRIVER_OK(cuDeviceGetDefaultMemPool, &standard, device) ? reserve_of(standard) : 0;
    lock_take(&asking);
    INTERN_EACH (struct pool, pool, pools)
        bytes += pool->device == device ? reserve_of(pool->handle) : 0;
    lock_release(&asking);
    return bytes;
}

APART bool pool_releases_memory(CUmemoryPool pool, int device) {
    return (pool || DRIVER_OK(cuDeviceGetMemPool, &pool, device)) &&
           attribute_of(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) <
               attribute_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
}
