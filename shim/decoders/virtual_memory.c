#include "decoders/decoders.h"

CUresult on_address_reserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr wish,
                            unsigned long long flags) {
    struct call *call = current_call();
    CUresult status = event_request(call, (struct request){bytes, KIND_ADDRESS_RANGE, NO_DEVICE});
    if (status == CUDA_SUCCESS)
        event_acquired(call,
                       &(struct object){KIND_ADDRESS_RANGE, *address, bytes, .device = NO_DEVICE});
    return status;
}

CUresult on_address_free(CUdeviceptr address, size_t bytes) {
    return event_release(current_call(), KIND_ADDRESS_RANGE, address);
}

CUresult on_physical_create(CUmemGenericAllocationHandle *handle, size_t bytes,
                            const CUmemAllocationProp *properties, unsigned long long flags) {
    struct call *call = current_call();
    int device = properties ? location_device(properties->location) : NO_DEVICE;
    struct request request = {bytes, device == NO_DEVICE ? KIND_PINNED : KIND_VIRTUAL, device};
    CUresult status = event_request(call, request);
    if (status == CUDA_SUCCESS)
        event_acquired(call, &(struct object){request.kind, *handle, bytes, request.device,
                                              .is_physical = true});
    return status;
}

CUresult on_physical_import(CUmemGenericAllocationHandle *handle, void *shared,
                            CUmemAllocationHandleType type) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS) /* the driver does not tell its size */
        event_acquired(call,
                       &(struct object){KIND_IPC, *handle, 0, NO_DEVICE, .is_physical = true});
    return status;
}

CUresult on_physical_retain(CUmemGenericAllocationHandle *handle, void *address) {
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS)
        event_physical_retained(*handle, (uintptr_t)address);
    return status;
}

CUresult on_map(CUdeviceptr address, size_t bytes, size_t offset,
                CUmemGenericAllocationHandle handle, unsigned long long flags) {
    struct call *call = current_call();
    event_sized(call, bytes, NULL);
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS)
        event_mapped(call, address, bytes, handle);
    else
        event_refused(call, status,
                      &(struct operands){OPERANDS_RANGE, .range = {address, bytes, SIDE_DEVICE}});
    return status;
}

CUresult on_physical_release(CUmemGenericAllocationHandle handle) {
    return event_release_physical(current_call(), handle);
}

CUresult on_unmap(CUdeviceptr address, size_t bytes) {
    return event_unmap(current_call(), address, bytes);
}
