/* The program's stream-ordered pools, as far as the shim may ask the driver about them. */
#pragma once

#include "base/common.h"
#include "gpu/cuda_api.h"

void pool_created(CUmemoryPool pool, int device);
/* Call before the pool is destroyed. */
void pool_forget(CUmemoryPool pool);

/* What the device's pools hold beyond their live blocks. */
int64_t pools_reserve(int device);

/* Whether the pool would give memory back at the next synchronise, were all its blocks free.
 * NULL means the device's current pool. */
bool pool_releases_memory(CUmemoryPool pool, int device);
