#include "base/lock.h"
#include "gpu/driver.h"
#include "gpu/memory.h"
#include "record/graphs.h"
#include "record/session.h"
#include "support/intern.h"

#include <sys/param.h>

DETAIL_TABLE(pools, "memory pools");

struct pool {
    CUmemoryPool handle;
    int device; /* NO_DEVICE once destroyed */
};

/* Keeps a pool from being destroyed while the shim asks about it. */
static PER_PROCESS struct lock asking;

static uint64_t attribute_of(CUmemoryPool pool, CUmemPool_attribute name) {
    cuuint64_t value;
    return DRIVER_OK(cuMemPoolGetAttribute, pool, name, &value) ? value : 0;
}

static int64_t reserve_of(CUmemoryPool pool) {
    uint64_t reserved = attribute_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    uint64_t used = attribute_of(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
    return reserved > used ? (int64_t)(reserved - used) : 0;
}

static int64_t note_reserve(const struct pool *pool) {
    int64_t bytes = reserve_of(pool->handle);
    ledger_resize(KIND_MEMORY_POOL, (uintptr_t)pool->handle, bytes, false,
                  clock_ns() - session.start_ns);
    return bytes;
}

/* A new pool also updates the previous one's reserve, so that snapshots show leaked pools. */
void pool_set_device(CUmemoryPool handle, int device) {
    static PER_PROCESS const struct pool *newest;
    lock_take(&asking);
    struct pool *pool = intern(&pools, &handle, sizeof handle, sizeof *pool);
    if (pool)
        pool->device = device;
    if (device != NO_DEVICE && newest && newest->device != NO_DEVICE)
        note_reserve(newest);
    newest = device != NO_DEVICE ? pool : newest;
    lock_release(&asking);
}

int64_t pools_reserve(int index) {
    const struct device *device = device_at(index);
    cuuint64_t for_graphs;
    CUmemoryPool standard;
    if (!device)
        return 0;
    if (!graph_any_allocation() || !DRIVER_OK(cuDeviceGetGraphMemAttribute, index,
                                              CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &for_graphs))
        for_graphs = 0;
    ledger_lock();
    int64_t bytes = MAX((int64_t)for_graphs - device->live[KIND_GRAPH], 0);
    bool has_used_pools = device->peak[KIND_POOL] > 0;
    ledger_unlock();
    if (!has_used_pools) /* asking for the default pool may create it */
        return bytes;
    bytes += DRIVER_OK(cuDeviceGetDefaultMemPool, &standard, index) ? reserve_of(standard) : 0;
    lock_take(&asking);
    INTERN_EACH (struct pool, pool, pools)
        bytes += pool->device == index ? note_reserve(pool) : 0;
    lock_release(&asking);
    return bytes;
}

APART bool pool_releases_memory(CUmemoryPool pool, int device) {
    return (pool || DRIVER_OK(cuDeviceGetMemPool, &pool, device)) &&
           attribute_of(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) <
               attribute_of(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
}
