/* Linear memory: device, managed, pinned, registered, pooled and shared between processes. */
#include "decoders/decoders.h"
#include "gpu/capture.h"
#include "gpu/driver.h"

_Static_assert(sizeof(CUdeviceptr) == sizeof(void *), "one decoder reads both");

static uintptr_t returned_address(const void *output) {
    uintptr_t address;
    memcpy(&address, output, sizeof address);
    return address;
}

CUresult allocate_in_context(enum kind kind, const void *output, size_t bytes) {
    struct call *call = current_call();
    CUresult status = event_request(call, (struct request){bytes, kind, NO_DEVICE});
    if (status == CUDA_SUCCESS)
        acquired_in_context(call, kind, returned_address(output), bytes);
    return status;
}

CUresult create_in_context(enum kind kind, const void *output, size_t bytes) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS)
        acquired_in_context(call, kind, returned_address(output), bytes);
    return status;
}

CUresult on_alloc(CUdeviceptr *address, size_t bytes) {
    return allocate_in_context(KIND_DEVICE, address, bytes);
}

CUresult on_alloc_managed(CUdeviceptr *address, size_t bytes, unsigned flags) {
    return allocate_in_context(KIND_MANAGED, address, bytes);
}

CUresult on_alloc_host(void **address, size_t bytes) {
    return allocate_in_context(KIND_PINNED, address, bytes);
}

CUresult on_alloc_pitch(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                        unsigned element_size) {
    struct call *call = current_call();
    CUresult status = event_request(call, (struct request){width * height, KIND_DEVICE, NO_DEVICE});
    if (status == CUDA_SUCCESS)
        acquired_in_context(call, KIND_DEVICE, *address, *pitch * height);
    return status;
}

CUresult on_host_register(void *address, size_t bytes, unsigned flags) {
    struct call *call = current_call();
    CUresult status = event_request(call, (struct request){bytes, KIND_REGISTERED, NO_DEVICE});
    if (status == CUDA_SUCCESS)
        acquired_in_context(call, KIND_REGISTERED, (uintptr_t)address, bytes);
    if (status == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
        event_refused(
            call, status,
            &(struct operands){OPERANDS_RANGE, .range = {(uintptr_t)address, bytes, SIDE_HOST}});
    return status;
}

static CUresult allocate_in_order(const CUdeviceptr *address, size_t bytes, CUstream stream,
                                  CUmemoryPool pool) {
    struct call *call = current_call();
    CUresult status = event_request(call, (struct request){bytes, KIND_POOL, NO_DEVICE});
    if (status != CUDA_SUCCESS || !*address)
        return status;
    stream = call_stream(call, stream);
    if (capture_takes(stream)) {
        event_graph_will_allocate(call, *address);
        return status;
    }
    /* A chosen pool may be another device's, or the host's. */
    struct pointer_facts facts = pool ? pointer_facts(*address) : (struct pointer_facts){0};
    enum kind kind = facts.known && !facts.on_device ? KIND_PINNED : KIND_POOL;
    int device = facts.on_device ? facts.device : context_device(context_of_stream(stream));
    event_acquired(call,
                   &(struct object){kind, *address, bytes, device, .pool = pool, .stream = stream});
    return status;
}

CUresult on_alloc_async(CUdeviceptr *address, size_t bytes, CUstream stream) {
    return allocate_in_order(address, bytes, stream, NULL);
}

CUresult on_alloc_from_pool(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                            CUstream stream) {
    return allocate_in_order(address, bytes, stream, pool);
}

CUresult on_pool_create(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status != CUDA_SUCCESS)
        return status;
    int device = location_device(properties->location);
    event_acquired(call, &(struct object){KIND_MEMORY_POOL, (uintptr_t)*pool, .device = device});
    pool_set_device(*pool, device);
    return status;
}

CUresult on_pool_destroy(CUmemoryPool pool) {
    pool_set_device(pool, NO_DEVICE);
    return event_release(current_call(), KIND_MEMORY_POOL, (uintptr_t)pool);
}

CUresult on_free(CUdeviceptr address) {
    return event_free(current_call(), KIND_DEVICE, address);
}

CUresult on_free_async(CUdeviceptr address, CUstream stream) {
    struct call *call = current_call();
    if (capture_takes(call_stream(call, stream)))
        return call_forward(call);
    return event_free_in_order(call, address, call_stream(call, stream));
}

CUresult on_host_unregister(void *address) {
    return event_free(current_call(), KIND_REGISTERED, (uintptr_t)address);
}

static size_t size_of_shared_block(CUdeviceptr address) {
    CUdeviceptr start;
    size_t bytes;
    return DRIVER_OK(cuMemGetAddressRange_v2, &start, &bytes, address) ? bytes : 0;
}

CUresult on_ipc_open(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS)
        acquired_in_context(call, KIND_IPC, *address, size_of_shared_block(*address));
    return status;
}

CUresult on_pool_import(CUdeviceptr *address, CUmemoryPool pool, CUmemPoolPtrExportData *data) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS)
        event_acquired(call,
                       &(struct object){KIND_IPC, *address, size_of_shared_block(*address),
                                        pointer_facts(*address).device, .is_uncounted = true});
    return status;
}

CUresult on_memory_shared(CUipcMemHandle *handle, CUdeviceptr address) {
    return event_memory_shared(current_call());
}
