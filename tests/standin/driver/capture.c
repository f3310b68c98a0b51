#include "capture.h"

#include "graphs.h"

#include <utlist.h>

static struct capture *captures;
/* Its address also identifies the thread. */
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult ruin(struct capture *capture, CUresult status) {
    capture->ruined = true;
    return status;
}

static struct capture *capture_of_event(CUevent event) {
    struct capture *capture;
    LL_SEARCH_SCALAR(captures, capture, id, event->capture_id);
    return capture;
}

/* The capture that work in the legacy stream would have to wait for. */
static struct capture *capture_blocking(CUstream stream) {
    if (stream != stream->context->legacy_stream)
        return NULL;
    for (struct capture *capture = captures; capture; capture = capture->next)
        for (size_t i = 0; i < capture->stream_count; i++)
            if (capture->streams[i]->context == stream->context &&
                !(capture->streams[i]->flags & CU_STREAM_NON_BLOCKING))
                return capture;
    return NULL;
}

static void discard(struct capture *capture) {
    for (size_t i = 0; i < capture->stream_count; i++)
        capture->streams[i]->capture = NULL;
    LL_DELETE(captures, capture);
    free(capture);
}

CUresult capture_begin(CUstream stream, CUgraph graph, CUstreamCaptureMode mode) {
    static unsigned long long last_id;
    REQUIRE(stream != stream->context->legacy_stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    struct capture *capture = must_allocate(sizeof *capture);
    *capture = (struct capture){.id = ++last_id,
                                .graph = graph ? graph : graph_create(),
                                .mode = mode,
                                .thread = &thread_mode,
                                .streams = {stream},
                                .stream_count = 1};
    LL_PREPEND(captures, capture);
    stream->capture = capture;
    return CUDA_SUCCESS;
}

CUresult capture_end(CUstream stream, CUgraph *graph) {
    struct capture *capture = stream->capture;
    REQUIRE(capture, CUDA_ERROR_ILLEGAL_STATE);
    if (stream != capture->streams[0])
        return ruin(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    CUresult status = capture->ruined ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != &thread_mode)
        status = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    if (graph)
        *graph = status == CUDA_SUCCESS ? capture->graph : NULL;
    discard(capture);
    return status;
}

CUresult capture_join(CUstream stream, CUevent event) {
    struct capture *capture = capture_of_event(event);
    VALID(capture || !event->capture_id);
    if (stream->capture == capture)
        return CUDA_SUCCESS;
    if (stream->capture && !capture)
        return event->recorded ? ruin(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
                               : CUDA_SUCCESS;
    if (stream->capture)
        return ruin(stream->capture, ruin(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    if (stream == stream->context->legacy_stream)
        return ruin(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    REQUIRE(capture->stream_count < LENGTH(capture->streams), CUDA_ERROR_OUT_OF_MEMORY);
    capture->streams[capture->stream_count++] = stream;
    stream->capture = capture;
    return CUDA_SUCCESS;
}

CUresult capture_status(CUstream stream, CUstreamCaptureStatus *status) {
    REQUIRE(!capture_blocking(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (!stream->capture)
        ANSWER(status, CU_STREAM_CAPTURE_STATUS_NONE);
    ANSWER(status, stream->capture->ruined ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                           : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

void capture_forget_stream(void *stream) {
    struct capture *capture = ((CUstream)stream)->capture;
    if (capture)
        discard(capture);
}

CUresult capture_check_unsafe_call(void) {
    CUresult status = CUDA_SUCCESS;
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return status;
    for (struct capture *capture = captures; capture; capture = capture->next) {
        bool bars = capture->thread == &thread_mode
                        ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                        : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                              thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (bars)
            status = ruin(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return status;
}

CUresult capture_check_use(CUstream stream) {
    struct capture *blocking = capture_blocking(stream);
    if (blocking)
        return ruin(blocking, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    REQUIRE(!stream->capture || !stream->capture->ruined, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    return CUDA_SUCCESS;
}

CUresult capture_check_stream_wait(CUstream stream) {
    if (stream->capture)
        return ruin(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    TRY(capture_check_use(stream));
    return capture_check_unsafe_call();
}

CUresult capture_check_event_wait(CUevent event) {
    struct capture *capture = capture_of_event(event);
    if (capture)
        return ruin(capture, CUDA_ERROR_CAPTURED_EVENT);
    VALID(!event->capture_id);
    return capture_check_unsafe_call();
}

CUresult capture_check_context_wait(CUcontext context) {
    CUresult status = CUDA_SUCCESS;
    for (struct capture *capture = captures; capture; capture = capture->next)
        if (capture->streams[0]->context == context)
            status = ruin(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return status;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    ENTER(NEED_INIT);
    VALID(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    ANSWER(mode, previous);
}
