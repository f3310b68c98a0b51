#include "record/virtual_memory.h"
#include "decoders/decoders.h"
#include "observers/nvtx_ranges.h"
#include "observers/objects.h"

CUresult on_address_reserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr wish,
                            unsigned long long flags) {
    struct call *call = current_call();
    CUresult status = forward_request(call, (struct request){bytes, KIND_ADDRESS_RANGE, NO_DEVICE});
    if (status == CUDA_SUCCESS)
        hold_on_device(call,
                       (struct holding){SPACE_ADDRESS_RANGE, KIND_ADDRESS_RANGE, *address, bytes},
                       NO_DEVICE);
    return status;
}

CUresult on_address_free(CUdeviceptr address, size_t bytes) {
    return release(current_call(), SPACE_ADDRESS_RANGE, address);
}

static void hold_physical(struct call *call, enum kind kind, uint64_t handle, size_t bytes,
                          int device) {
    if (!call->recorded)
        return;
    struct allocation allocation =
        allocation_of(call, (struct holding){SPACE_PHYSICAL, kind, handle, bytes}, device);
    virtual_create(&allocation);
}

CUresult on_physical_create(CUmemGenericAllocationHandle *handle, size_t bytes,
                            const CUmemAllocationProp *properties, unsigned long long flags) {
    struct call *call = current_call();
    struct request request = {bytes, KIND_PINNED, NO_DEVICE};
    if (properties && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        request = (struct request){bytes, KIND_VIRTUAL, properties->location.id};
    CUresult status = forward_request(call, request);
    if (status == CUDA_SUCCESS)
        hold_physical(call, request.kind, *handle, bytes, request.device);
    return status;
}

CUresult on_physical_import(CUmemGenericAllocationHandle *handle, void *shared,
                            CUmemAllocationHandleType type) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS) /* the driver does not tell its size */
        hold_physical(call, KIND_IPC, *handle, 0, NO_DEVICE);
    return status;
}

CUresult on_physical_retain(CUmemGenericAllocationHandle *handle, void *address) {
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS)
        virtual_retain(*handle, (uintptr_t)address);
    return status;
}

CUresult on_map(CUdeviceptr address, size_t bytes, size_t offset,
                CUmemGenericAllocationHandle handle, unsigned long long flags) {
    struct call *call = current_call();
    range_set_bytes(call, (int64_t)bytes, NULL);
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS)
        virtual_map(address, bytes, handle);
    return status;
}

static CUresult give_up(struct reference *references) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    virtual_finish(references, release_counts(call, status), call_time(call));
    return status;
}

CUresult on_physical_release(CUmemGenericAllocationHandle handle) {
    return give_up(virtual_begin_release(handle));
}

CUresult on_unmap(CUdeviceptr address, size_t bytes) {
    return give_up(virtual_begin_unmap(address, bytes));
}
