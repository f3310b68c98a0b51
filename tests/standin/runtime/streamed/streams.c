/* Calls that take a stream and only pass their arguments on. */
#include "../entry.h"

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamSynchronize, stream);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamQuery, stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamWaitEvent, stream, event, flags);
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamGetFlags, stream, flags);
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamGetPriority, stream, priority);
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamGetId, stream, id);
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int *device) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamGetDevice, stream, device);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamBeginCapture, stream, (CUstreamCaptureMode)mode);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamEndCapture, stream, graph);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamIsCapturing, stream, (CUstreamCaptureStatus *)status);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuEventRecord, event, stream);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuEventRecordWithFlags, event, stream, flags);
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemAllocAsync, (CUdeviceptr *)pointer, size, stream);
}

cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t size, cudaMemPool_t pool,
                                    cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemAllocFromPoolAsync, (CUdeviceptr *)pointer, size, pool, stream);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemFreeAsync, DEVICE(pointer), stream);
}

cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t size, struct cudaMemLocation where,
                                 unsigned flags, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemPrefetchAsync, DEVICE(pointer), size,
            (CUmemLocation){(CUmemLocationType)where.type, where.id}, flags, stream);
}

cudaError_t cudaMemset(void *pointer, int value, size_t size) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemsetD8, DEVICE(pointer), (unsigned char)value, size);
}

cudaError_t cudaMemsetAsync(void *pointer, int value, size_t size, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemsetD8Async, DEVICE(pointer), (unsigned char)value, size, stream);
}

cudaError_t cudaMemset2D(void *pointer, size_t pitch, int value, size_t width, size_t height) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemsetD2D8, DEVICE(pointer), pitch, (unsigned char)value, width, height);
}

cudaError_t cudaMemset2DAsync(void *pointer, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemsetD2D8Async, DEVICE(pointer), pitch, (unsigned char)value, width, height, stream);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuLaunchHostFunc, stream, function, data);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphLaunch, executable, stream);
}

cudaError_t cudaMemset3D(struct cudaPitchedPtr block, int value, struct cudaExtent extent) {
    ENTER(NEED_CONTEXT);
    for (size_t z = 0; z < extent.depth; z++)
        TRY(driver.cuMemsetD2D8(DEVICE(block.ptr) + z * block.pitch * block.ysize, block.pitch,
                                (unsigned char)value, extent.width, extent.height));
    return cudaSuccess;
}
