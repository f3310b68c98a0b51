/* Physical memory lives until its last handle reference and its last mapping are gone. */
#include "memory.h"

#include <fcntl.h>
#include <utlist.h>

#define GRANULARITY (2 * MIB)

struct physical {
    struct handle handle;
    CUmemAllocationProp properties;
    struct store store;
    size_t charged, references, mappings;
};

static struct reservation {
    struct reservation *next;
    CUdeviceptr address;
    size_t size;
} *reservations;

char *physical_bytes(struct physical *physical) {
    return store_bytes(&physical->store);
}

static struct physical *physical_of(CUmemGenericAllocationHandle handle) {
    struct physical *physical = (struct physical *)handle;
    return handle_is(physical, HANDLE_PHYSICAL) && physical->references > 0 ? physical : NULL;
}

static int device_of(const CUmemAllocationProp *properties) {
    return location_device(properties->location);
}

static struct physical *create(const CUmemAllocationProp *properties, struct store store) {
    struct physical *physical = handle_create(HANDLE_PHYSICAL, sizeof *physical, NULL);
    physical->properties = *properties;
    physical->store = store;
    physical->references = 1;
    return physical;
}

static void destroy_if_unused(struct physical *physical) {
    if (physical->references + physical->mappings > 0)
        return;
    devices[device_of(&physical->properties)].used_bytes -= physical->charged;
    store_release(&physical->store);
    handle_destroy(physical);
}

static struct reservation *reservation_holding(CUdeviceptr address, size_t size) {
    struct reservation *found = reservations;
    while (found && (address < found->address || address + size > found->address + found->size))
        found = found->next;
    return found;
}

static bool is_whole(size_t size) {
    return size > 0 && size % GRANULARITY == 0;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    ENTER(NEED_INIT);
    ANSWER(granularity, GRANULARITY);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                             CUdeviceptr request, unsigned long long flags) {
    ENTER(NEED_LOCK);
    VALID(address && is_whole(size));
    REQUIRE(size <= MIB * MIB, CUDA_ERROR_OUT_OF_MEMORY);
    struct reservation *reservation = must_allocate(sizeof *reservation);
    *reservation = (struct reservation){.address = addresses_take(size), .size = size};
    LL_PREPEND(reservations, reservation);
    ANSWER(address, reservation->address);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
    ENTER(NEED_LOCK);
    struct reservation *reservation = reservation_holding(address, size);
    VALID(reservation && reservation->size == size);
    for (size_t offset = 0; offset < size; offset += GRANULARITY)
        VALID(!block_at(address + offset));
    addresses_return(address, size);
    LL_DELETE(reservations, reservation);
    free(reservation);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    ENTER(NEED_LOCK);
    VALID(handle && properties && is_whole(size));
    int device = device_of(properties);
    VALID_DEVICE(device);
    REQUIRE(size <= device_free_bytes(device), CUDA_ERROR_OUT_OF_MEMORY);
    struct physical *physical = create(properties, (struct store){.size = size});
    physical->charged = location_is_host(properties->location) ? 0 : size;
    devices[device].used_bytes += physical->charged;
    ANSWER(handle, (uintptr_t)physical);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    ENTER(NEED_LOCK);
    struct physical *physical = physical_of(handle);
    VALID(physical);
    physical->references--;
    destroy_if_unused(physical);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    ENTER(NEED_LOCK);
    struct physical *physical = physical_of(handle);
    VALID(physical && is_whole(size) && offset + size <= physical->store.size &&
          reservation_holding(address, size));
    struct block mapping = {.address = address,
                            .size = size,
                            .kind = BLOCK_MAPPING,
                            .device = device_of(&physical->properties),
                            .physical = physical,
                            .physical_offset = offset};
    VALID(block_insert(mapping));
    physical->mappings++;
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
    ENTER(NEED_LOCK);
    VALID(is_whole(size) && reservation_holding(address, size));
    for (CUdeviceptr at = address; at < address + size; at += GRANULARITY) {
        struct block *mapping = block_at(at);
        if (!mapping)
            continue;
        VALID(mapping->address == at && at + mapping->size <= address + size);
        struct physical *physical = mapping->physical;
        block_destroy(mapping);
        physical->mappings--;
        destroy_if_unused(physical);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
                        size_t count) {
    ENTER(NEED_LOCK);
    VALID(access && block_at(address) && block_at(address)->physical);
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    ENTER(NEED_LOCK);
    struct block *mapping = block_at((uintptr_t)address);
    VALID(handle && mapping && mapping->physical);
    mapping->physical->references++;
    ANSWER(handle, (uintptr_t)mapping->physical);
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle) {
    ENTER(NEED_LOCK);
    const struct physical *physical = physical_of(handle);
    VALID(physical);
    ANSWER(properties, physical->properties);
}

CUresult cuMemExportToShareableHandle(void *file, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
    ENTER(NEED_LOCK);
    struct physical *physical = physical_of(handle);
    VALID(physical && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    ANSWER((int *)file, fcntl(store_export(&physical->store), F_DUPFD_CLOEXEC, 0));
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *file,
                                        CUmemAllocationHandleType type) {
    static const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                   .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    ENTER(NEED_LOCK);
    struct store store;
    VALID(handle && store_import(&store, (int)(intptr_t)file));
    ANSWER(handle, (uintptr_t)create(&properties, store));
}
