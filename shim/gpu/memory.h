/* What the driver knows of addresses, arrays and stream-ordered pools. */
#pragma once

#include "base/common.h"
#include "gpu/cuda_api.h"

void pool_created(CUmemoryPool pool, int device);
/* Call before the pool is destroyed. */
void pool_forget(CUmemoryPool pool);

/* What the device's pools, and its graphs', hold beyond their live blocks. Tells the ledger too. */
int64_t pools_reserve(int device);

/* Whether the pool would give memory back at the next synchronise, were all its blocks free.
 * NULL means the device's current pool. */
bool pool_releases_memory(CUmemoryPool pool, int device);

struct pointer_facts {
    bool known; /* false for pageable host memory, and for addresses that mean nothing */
    bool on_device;
    int device;
};

struct pointer_facts pointer_facts(CUdeviceptr address);

/* Of its texels, without padding and rounded down; 0 for a format that the shim does not know. */
int64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels);

/* The size of one element of an existing array, or 0. */
int64_t array_element_bytes(CUarray array);
