/* Runtime calls that may never reach the driver: they can fail first, or come after shutdown. */
#include "decoders/decoders.h"
#include "failures/diagnosis.h"
#include "observers/nvtx_ranges.h"
#include "observers/objects.h"
#include "record/work.h"

static cudaError_t forward_sized(size_t bytes, const char *direction) {
    struct call *call = current_call();
    range_set_bytes(call, (int64_t)bytes, direction);
    cudaError_t status = call_forward(call);
    if (status == cudaSuccess && bytes > 0 && !LOAD(session.runtime_did_work))
        STORE(session.runtime_did_work, true);
    return status;
}

cudaError_t on_runtime_alloc(void **address, size_t bytes) {
    return forward_sized(bytes, NULL);
}

cudaError_t on_runtime_alloc_with_flags(void **address, size_t bytes, unsigned flags) {
    return on_runtime_alloc(address, bytes);
}

cudaError_t on_runtime_alloc_async(void **address, size_t bytes, cudaStream_t stream) {
    return on_runtime_alloc(address, bytes);
}

cudaError_t on_runtime_free(void *address) {
    return release(current_call(), SPACE_POINTER, (uintptr_t)address);
}

cudaError_t on_runtime_free_async(void *address, cudaStream_t stream) {
    return on_runtime_free(address);
}

cudaError_t on_runtime_free_host(void *address) {
    return release(current_call(), SPACE_POINTER, (uintptr_t)address);
}

cudaError_t on_runtime_host_unregister(void *address) {
    return release(current_call(), SPACE_REGISTRATION, (uintptr_t)address);
}

cudaError_t on_runtime_ipc_close(void *address) {
    return release(current_call(), SPACE_POINTER, (uintptr_t)address);
}

cudaError_t on_runtime_free_array(cudaArray_t array) {
    return release(current_call(), SPACE_ARRAY, (uintptr_t)array);
}

cudaError_t on_runtime_free_mipmap(cudaMipmappedArray_t array) {
    return release(current_call(), SPACE_ARRAY, (uintptr_t)array);
}

cudaError_t on_runtime_stream_destroy(cudaStream_t stream) {
    return release(current_call(), SPACE_STREAM, (uintptr_t)stream);
}

cudaError_t on_runtime_event_destroy(cudaEvent_t event) {
    return release(current_call(), SPACE_EVENT, (uintptr_t)event);
}

_Static_assert((int)cudaMemcpyHostToDevice == HOST_TO_DEVICE &&
                   (int)cudaMemcpyDeviceToHost == DEVICE_TO_HOST &&
                   (int)cudaMemcpyDeviceToDevice == DEVICE_TO_DEVICE,
               "a kind converts to a direction");

cudaError_t on_runtime_copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    struct call *call = current_call();
    /* With cudaMemcpyDefault, the driver call inside tells the direction. */
    if ((unsigned)kind <= cudaMemcpyDeviceToDevice)
        range_set_bytes(call, (int64_t)bytes, direction_name((enum direction)kind));
    cudaError_t status = call_forward(call);
    if (UNLIKELY(status == cudaErrorInvalidMemcpyDirection) && (unsigned)kind > cudaMemcpyDefault)
        diagnosis_keep_operands(call, status,
                                (struct operands){OPERANDS_COPY_KIND, .copy_kind = kind});
    return status;
}

cudaError_t on_runtime_copy_async(void *to, const void *from, size_t bytes,
                                  enum cudaMemcpyKind kind, cudaStream_t stream) {
    return on_runtime_copy(to, from, bytes, kind);
}

cudaError_t on_runtime_memset(void *address, int value, size_t bytes) {
    return forward_sized(bytes, NULL);
}

cudaError_t on_runtime_memset_async(void *address, int value, size_t bytes, cudaStream_t stream) {
    return on_runtime_memset(address, value, bytes);
}

cudaError_t on_runtime_launch(const void *kernel, dim3 grid, dim3 block, void **parameters,
                              size_t shared_bytes, cudaStream_t stream) {
    struct call *call = current_call();
    cudaError_t status = call_forward(call);
    if (UNLIKELY(status != cudaSuccess))
        diagnosis_keep_operands(
            call, status,
            (struct operands){OPERANDS_LAUNCH, .launch = {NULL,
                                                          {grid.x, grid.y, grid.z},
                                                          {block.x, block.y, block.z},
                                                          shared_bytes}});
    return status;
}
