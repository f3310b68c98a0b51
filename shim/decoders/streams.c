/* Streams, events and waiting for them. */
#include "decoders/decoders.h"
#include "gpu/progress.h"
#include "gpu/timer.h"
#include "observers/advice.h"
#include "observers/objects.h"

CUresult on_stream_create(CUstream *stream, unsigned flags) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    contexts_note_new_stream();
    if (status == CUDA_SUCCESS)
        hold_in_context(call, (struct holding){SPACE_STREAM, KIND_STREAM, (uintptr_t)*stream, 0});
    return status;
}

CUresult on_stream_create_with_priority(CUstream *stream, unsigned flags, int priority) {
    return on_stream_create(stream, flags);
}

CUresult on_green_stream_create(CUstream *stream, CUgreenCtx context, unsigned flags,
                                int priority) {
    return on_stream_create(stream, flags);
}

CUresult on_stream_destroy(CUstream stream) {
    progress_stream_destroyed(stream);
    return release(current_call(), SPACE_STREAM, (uintptr_t)stream);
}

CUresult on_event_create(CUevent *event, unsigned flags) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS)
        hold_in_context(call, (struct holding){SPACE_EVENT, KIND_EVENT, (uintptr_t)*event, 0});
    return status;
}

CUresult on_event_open(CUevent *event, CUipcEventHandle handle) {
    return on_event_create(event, 0);
}

CUresult on_event_destroy(CUevent event) {
    return release(current_call(), SPACE_EVENT, (uintptr_t)event);
}

/* Readings are taken as soon as they exist: a later kernel fault would make them unreadable. */
static CUresult wait_and_collect(struct awaited wait) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status != CUDA_SUCCESS)
        return status;
    progress_after_wait(wait);
    timer_collect(call->thread);
    if (call->function->family == FAMILY_SYNCHRONIZE)
        habits_note_wait(call);
    return status;
}

CUresult on_context_synchronize(void) {
    return wait_and_collect(progress_before_context_wait(context_current()));
}

CUresult on_context_synchronize_v2(CUcontext context) {
    return wait_and_collect(
        progress_before_context_wait(context ? context_known(context) : context_current()));
}

CUresult on_stream_synchronize(CUstream stream) {
    struct call *call = current_call();
    return wait_and_collect(progress_before_stream_wait(call->thread, call_stream(call, stream)));
}

CUresult on_event_synchronize(CUevent event) {
    return wait_and_collect((struct awaited){0});
}
