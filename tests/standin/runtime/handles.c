/* Streams and events, as far as they have no per-thread twin. */
#include "entry.h"

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamCreate, stream, CU_STREAM_DEFAULT);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamCreate, stream, flags);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamCreateWithPriority, stream, flags, priority);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuStreamDestroy, stream);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *)mode);
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuEventCreate, event, CU_EVENT_DEFAULT);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuEventCreate, event, flags);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuEventDestroy, event);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    ENTER(NEED_DRIVER);
    FORWARD(cuEventQuery, event);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    ENTER(NEED_DRIVER);
    FORWARD(cuEventSynchronize, event);
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuEventElapsedTime, milliseconds, start, end);
}

cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t *handle, cudaEvent_t event) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuIpcGetEventHandle, (CUipcEventHandle *)handle, event);
}

cudaError_t cudaIpcOpenEventHandle(cudaEvent_t *event, cudaIpcEventHandle_t handle) {
    ENTER(NEED_CONTEXT);
    CUipcEventHandle same;
    memcpy(&same, &handle, sizeof same);
    FORWARD(cuIpcOpenEventHandle, event, same);
}
