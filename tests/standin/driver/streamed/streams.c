/* Asking about streams, waiting for them, and ordering them with events. */
#include "../capture.h"
#include "../memory.h"
#include "../queues.h"

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    TRY(capture_check_stream_wait(stream));
    TRY(stream_wait(stream));
    pools_release_spare();
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
    ENTER(NEED_LOCK);
    int64_t now = now_ns();
    RESOLVE(stream);
    TRY(capture_check_stream_wait(stream));
    timeline_catch_up();
    return stream_busy_until(stream) <= now && !gate_is_closed(stream->gate) ? CUDA_SUCCESS
                                                                             : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    ANSWER(context, stream->context);
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice *device) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    ANSWER(device, stream->context->device);
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    ANSWER(flags, stream->flags);
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    ANSWER(id, stream->id);
}

CUresult cuStreamGetPriority(CUstream stream, int *priority) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    ANSWER(priority, stream->priority);
}

/* Around work of length d, a pair of events reads d + the busy bias on a busy stream, and on an
 * idle one d + the idle bias + the host's time from the first event to the launch. */
static CUresult record(CUevent event, CUstream stream) {
    RESOLVE(stream);
    VALID_HANDLE(event, HANDLE_EVENT);
    REQUIRE(event->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    TRY(capture_check_use(stream));
    event->recorded = true;
    event->capture_id = stream->capture ? stream->capture->id : 0;
    if (stream->capture)
        return CUDA_SUCCESS;
    event->gate = gate_is_closed(stream->gate) ? stream->gate : NULL;
    int64_t now = now_ns(), start = stream_next_start(stream);
    if (event->flags & CU_EVENT_DISABLE_TIMING) {
        event->done_at = start;
        return CUDA_SUCCESS;
    }
    int64_t admitted = queue_admit(stream, start);
    start = admitted > now_ns() ? admitted : start;
    event->done_at = start > now ? start + settings.busy_bias_ns : now;
    event->reading =
        start > now ? event->done_at : now + settings.busy_bias_ns - settings.idle_bias_ns;
    stream_occupy_until(stream, event->done_at);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER(NEED_LOCK);
    return record(event, stream);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
    ENTER(NEED_LOCK);
    return record(event, stream);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    VALID_HANDLE(event, HANDLE_EVENT);
    TRY(capture_check_use(stream));
    TRY(capture_join(stream, event));
    if (stream->capture)
        return CUDA_SUCCESS;
    stream_occupy_until(stream, event->done_at);
    stream->gate = gate_of_both(stream->gate, event->gate);
    return CUDA_SUCCESS;
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value,
                              unsigned flags) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    VALID(block_at(address) && address % sizeof value == 0);
    return stream_submit(stream, &(struct work){.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
                                                .to.address = address,
                                                .value = value});
}
