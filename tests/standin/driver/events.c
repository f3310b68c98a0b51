#include "capture.h"
#include "memory.h"
#include "streams.h"

static CUresult create(CUevent *event, unsigned flags) {
    VALID(event);
    *event = handle_create(HANDLE_EVENT, sizeof **event, context_current());
    (*event)->context = context_current();
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

static CUresult check(CUevent event) {
    VALID_HANDLE(event, HANDLE_EVENT);
    return context_check(event->context);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER(NEED_CONTEXT);
    return create(event, flags);
}

CUresult cuEventDestroy(CUevent event) {
    ENTER(NEED_LOCK);
    TRY(check(event));
    handle_destroy(event);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    ENTER(NEED_LOCK);
    int64_t now = now_ns();
    TRY(check(event));
    TRY(capture_check_event_wait(event));
    timeline_catch_up();
    return event->done_at <= now && !gate_is_closed(event->gate) ? CUDA_SUCCESS
                                                                 : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER(NEED_LOCK);
    TRY(check(event));
    TRY(capture_check_event_wait(event));
    gate_wait(event->gate);
    TRY(timeline_wait(event->context, event->done_at));
    pools_release_spare();
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    ENTER(NEED_LOCK);
    TRY(check(start));
    TRY(check(end));
    REQUIRE(start->recorded && end->recorded && start->context == end->context &&
                !((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING),
            CUDA_ERROR_INVALID_HANDLE);
    VALID(!start->capture_id && !end->capture_id);
    REQUIRE(later(start->done_at, end->done_at) <= now_ns(), CUDA_ERROR_NOT_READY);
    int64_t from = start->reading, to = end->reading;
    if (start->gate || end->gate) {
        from = later(from, gate_opening(start->gate));
        to = later(to, gate_opening(end->gate));
        REQUIRE(later(from, to) < FOREVER, CUDA_ERROR_NOT_READY);
    }
    ANSWER(milliseconds, (float)((double)(to - from) / 1e6));
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event) {
    ENTER(NEED_LOCK);
    TRY(check(event));
    REQUIRE(event->flags & CU_EVENT_INTERPROCESS, CUDA_ERROR_INVALID_HANDLE);
    ANSWER(handle, (CUipcEventHandle){{0}});
}

CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle) {
    ENTER(NEED_CONTEXT);
    return create(event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
}
