#include "../private_table.h"
#include "contexts.h"
#include "settings.h"

#include "../recent.h"

#include <limits.h>
#include <stdio.h>

struct device devices[MOST_DEVICES];
int device_count;

/* Attributes that are not listed read 0. */
static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
#define HAS(name, value) [CU_DEVICE_ATTRIBUTE_##name] = (value)
    HAS(MAX_THREADS_PER_BLOCK, 1024),
    HAS(MAX_BLOCK_DIM_X, 1024),
    HAS(MAX_BLOCK_DIM_Y, 1024),
    HAS(MAX_BLOCK_DIM_Z, 64),
    HAS(MAX_GRID_DIM_X, INT_MAX),
    HAS(MAX_GRID_DIM_Y, 65535),
    HAS(MAX_GRID_DIM_Z, 65535),
    HAS(MAX_SHARED_MEMORY_PER_BLOCK, 49152),
    HAS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 232448),
    HAS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233472),
    HAS(TOTAL_CONSTANT_MEMORY, 65536),
    HAS(WARP_SIZE, 32),
    HAS(MAX_PITCH, INT_MAX),
    HAS(MAX_REGISTERS_PER_BLOCK, 65536),
    HAS(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536),
    HAS(MAX_THREADS_PER_MULTIPROCESSOR, 2048),
    HAS(MAX_BLOCKS_PER_MULTIPROCESSOR, 32),
    HAS(CLOCK_RATE, 1980000),
    HAS(MEMORY_CLOCK_RATE, 2619000),
    HAS(GLOBAL_MEMORY_BUS_WIDTH, 5120),
    HAS(L2_CACHE_SIZE, 52428800),
    HAS(TEXTURE_ALIGNMENT, 512),
    HAS(TEXTURE_PITCH_ALIGNMENT, 32),
    HAS(MAXIMUM_TEXTURE1D_WIDTH, 131072),
    HAS(MAXIMUM_TEXTURE1D_LINEAR_WIDTH, 1 << 28),
    HAS(GPU_OVERLAP, 1),
    HAS(ASYNC_ENGINE_COUNT, 3),
    HAS(MULTIPROCESSOR_COUNT, 132),
    HAS(COMPUTE_CAPABILITY_MAJOR, 9),
    HAS(CAN_MAP_HOST_MEMORY, 1),
    HAS(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1),
    HAS(CONCURRENT_KERNELS, 1),
    HAS(CONCURRENT_MANAGED_ACCESS, 1),
    HAS(COOPERATIVE_LAUNCH, 1),
    HAS(HOST_REGISTER_SUPPORTED, 1),
    HAS(MANAGED_MEMORY, 1),
    HAS(MEMORY_POOLS_SUPPORTED, 1),
    HAS(STREAM_PRIORITIES_SUPPORTED, 1),
    HAS(UNIFIED_ADDRESSING, 1),
    HAS(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
};

static CUuuid uuid_of(int physical) {
    CUuuid uuid = {{0}};
    memset(uuid.bytes, 0x5a, sizeof uuid.bytes);
    uuid.bytes[0] = (char)physical;
    return uuid;
}

/* An index, or the start of a UUID. Negative for anything else. */
static long physical_named(const char *name) {
    char *end;
    if (strncmp(name, "GPU-", 4) == 0) {
        char first_byte[3] = "";
        strncat(first_byte, name + 4, 2);
        long physical = strtol(first_byte, &end, 16);
        return end == first_byte + 2 ? physical : -1;
    }
    long index = strtol(name, &end, 10);
    return end == name ? -1 : index;
}

int devices_discover(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    for (device_count = 0; device_count < settings.device_count;) {
        long physical = visible ? physical_named(visible) : device_count;
        if (physical < 0 || physical >= settings.device_count)
            break;
        devices[device_count++].physical = (int)physical;
        if (visible)
            visible = strchr(visible, ',') ? strchr(visible, ',') + 1 : "";
    }
    return device_count;
}

bool location_is_host(CUmemLocation location) {
    return location.type != CU_MEM_LOCATION_TYPE_DEVICE && (int)location.type != LOCALITY_DOMAIN;
}

int location_device(CUmemLocation location) {
    if (location_is_host(location))
        return 0;
    return (int)location.type == LOCALITY_DOMAIN ? location.id & 0xff : location.id;
}

size_t device_free_bytes(int device) {
    const struct device *of = &devices[device];
    size_t used = of->used_bytes + round_up(of->small_block_bytes, 2 * MIB) + of->managed_bytes +
                  of->others_bytes;
    return used < settings.device_bytes ? settings.device_bytes - used : 0;
}

CUresult cuDeviceGetCount(int *count) {
    ENTER(NEED_INIT);
    ANSWER(count, device_count);
}

CUresult cuDeviceGet(CUdevice *device, int index) {
    ENTER(NEED_INIT);
    VALID_DEVICE(index);
    ANSWER(device, index);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    ENTER(NEED_INIT);
    VALID_DEVICE(device);
    VALID(name && size > 0);
    snprintf(name, (size_t)size, "Simulated GPU %d", devices[device].physical);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    ENTER(NEED_INIT);
    VALID_DEVICE(device);
    ANSWER(uuid, uuid_of(devices[device].physical));
}

CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device) {
    ENTER(NEED_INIT);
    VALID_DEVICE(device);
    VALID(text && size > 0);
    snprintf(text, (size_t)size, "0000:%02X:00.0", devices[device].physical + 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    ENTER(NEED_INIT);
    VALID_DEVICE(device);
    ANSWER(bytes, settings.device_bytes);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ENTER(NEED_INIT);
    VALID_DEVICE(device);
    VALID(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
    if (attribute == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)
        ANSWER(value, settings.reads_pageable);
    bool is_bus = attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID;
    ANSWER(value, is_bus ? devices[device].physical + 1 : attributes[attribute]);
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    ENTER(NEED_INIT);
    VALID_DEVICE(device);
    VALID_DEVICE(peer);
    ANSWER(can, device != peer);
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    ENTER(NEED_CONTEXT);
    if (free_bytes)
        *free_bytes = device_free_bytes(context_current()->device);
    if (total_bytes)
        *total_bytes = settings.device_bytes;
    return CUDA_SUCCESS;
}
