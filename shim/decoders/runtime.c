/* Runtime calls may never reach the driver: they can fail first, or come after shutdown. These
 * decoders only label a call and explain its failure, so an open hook runs one only after that. */
#include "decoders/decoders.h"

static cudaError_t forward_sized(size_t bytes) {
    struct call *call = current_call();
    event_sized(call, bytes, NULL);
    cudaError_t status = call_forward(call);
    if (status == cudaSuccess && bytes > 0)
        event_runtime_worked();
    return status;
}

/* Only a failed release needs handling: otherwise the driver call inside has recorded it. */
static cudaError_t release(enum kind space, const void *address) {
    struct call *call = current_call();
    cudaError_t status = call_forward(call);
    if (status != cudaSuccess)
        event_release_refused(call, status, space, (uintptr_t)address);
    return status;
}

cudaError_t on_runtime_alloc(void **address, size_t bytes) {
    return forward_sized(bytes);
}

#define RELEASE(decoder, type, kind)   \
    cudaError_t decoder(type object) { \
        return release(kind, object);  \
    }
RELEASE(on_runtime_free, void *, KIND_DEVICE)
RELEASE(on_runtime_host_unregister, void *, KIND_REGISTERED)
RELEASE(on_runtime_free_array, cudaArray_t, KIND_ARRAY)
RELEASE(on_runtime_stream_destroy, cudaStream_t, KIND_STREAM)
RELEASE(on_runtime_event_destroy, cudaEvent_t, KIND_EVENT)
RELEASE(on_runtime_graph_exec_destroy, cudaGraphExec_t, KIND_GRAPH_EXEC)
RELEASE(on_runtime_pool_destroy, cudaMemPool_t, KIND_MEMORY_POOL)
RELEASE(on_runtime_library_unload, cudaLibrary_t, KIND_MODULE)
RELEASE(on_runtime_external_destroy, cudaExternalMemory_t, KIND_EXTERNAL)

_Static_assert((int)cudaMemcpyHostToDevice == HOST_TO_DEVICE &&
                   (int)cudaMemcpyDeviceToHost == DEVICE_TO_HOST &&
                   (int)cudaMemcpyDeviceToDevice == DEVICE_TO_DEVICE,
               "a kind converts to a direction");

cudaError_t on_runtime_copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    struct call *call = current_call();
    /* With cudaMemcpyDefault, the driver call inside tells the direction. */
    if ((unsigned)kind <= cudaMemcpyDeviceToDevice)
        event_sized(call, bytes, direction_names[kind]);
    cudaError_t status = call_forward(call);
    if (UNLIKELY(status == cudaErrorInvalidMemcpyDirection) && (unsigned)kind > cudaMemcpyDefault)
        event_refused(call, status, &(struct operands){OPERANDS_COPY_KIND, .copy_kind = kind});
    return status;
}

cudaError_t on_runtime_memset(void *address, int value, size_t bytes) {
    return forward_sized(bytes);
}

cudaError_t on_runtime_launch(const void *kernel, dim3 grid, dim3 block, void **parameters,
                              size_t shared_bytes, cudaStream_t stream) {
    struct call *call = current_call();
    cudaError_t status = call_forward(call);
    if (UNLIKELY(status != cudaSuccess))
        event_refused(call, status,
                      &(struct operands){OPERANDS_LAUNCH, .launch = {NULL,
                                                                     {grid.x, grid.y, grid.z},
                                                                     {block.x, block.y, block.z},
                                                                     shared_bytes}});
    return status;
}
