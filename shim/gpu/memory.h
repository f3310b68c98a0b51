/* What the driver knows of addresses, arrays, stream-ordered pools and this process's memory. */
#pragma once

#include "base/common.h"
#include "gpu/cuda_api.h"
#include "record/events.h"

/* NO_DEVICE for the host's memory. */
static inline int location_device(CUmemLocation location) {
    /* Newer drivers can name a part of a device. The device is then the id's low byte. */
    enum { LOCALITY_DOMAIN = 6 };
    if ((int)location.type == LOCALITY_DOMAIN)
        return location.id & 0xff;
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : NO_DEVICE;
}

/* Call after a pool is created, and with NO_DEVICE before it is destroyed. */
void pool_set_device(CUmemoryPool pool, int device);

/* What the device's pools, and its graphs', hold beyond their live blocks. Tells the ledger too. */
int64_t pools_reserve(int index);

/* Whether the pool would give memory back at the next synchronise, were all its blocks free.
 * NULL means the device's current pool. */
bool pool_releases_memory(CUmemoryPool pool, int device);

/* The memory that this process has on the device with that UUID, without managed memory; or -1 if
 * NVML cannot tell. It loads NVML, and may wait two seconds for that. */
int64_t nvml_own_bytes(const char *uuid);

struct pointer_facts {
    bool known; /* false for pageable host memory, and for addresses that mean nothing */
    bool on_device;
    int device;
};

struct pointer_facts pointer_facts(CUdeviceptr address);

/* The size of an array's texels, without padding and rounded down; 0 for an unknown format. */
int64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels);

/* The size of one element of an existing array, or 0. */
int64_t array_element_bytes(CUarray array);
