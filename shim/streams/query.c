#include "streams/query.h"

#include "gpu/capture.h"
#include "gpu/driver.h"

/* A green context may be current to only one thread. Its parent answers for a stream with a name,
 * but only a thread that is in it already can ask about its default stream. */
static const struct context *context_to_ask_in(const struct context *context, CUstream stream) {
    if (!context->parent || context == context_current())
        return context;
    return stream_is_default(stream) ? NULL : context->parent;
}

/* Any stream can join a capture that is under way, and a query would then ruin it. */
static CUresult ask_outside_captures(struct context *context, CUstream stream) {
    CUresult status = CUDA_ERROR_NOT_PERMITTED;
    const struct context *entered = context_to_ask_in(context, stream);
    if (!entered || !context_is_alive(context) || !context_enter(entered))
        return status;
    if (capture_forbid(stream)) {
        if (captures_under_way == 0)
            status = DRIVER_CALL(cuStreamQuery, stream);
        capture_permit();
    }
    context_leave();
    return status;
}

static CUresult ask(struct stream_history *history, CUstream stream) {
    CUresult status = CUDA_ERROR_NOT_PERMITTED;
    struct context *context = history->context;
    CUstreamCaptureMode mode;
    if (!context || captures_under_way || !context_begin_use(context, &mode))
        return status;
    if (guard_enter(&history->guard)) {
        if (history->is_open && history->context == context)
            status = ask_outside_captures(context, stream);
        guard_leave(&history->guard);
    }
    context_end_use(context, mode);
    return status;
}

static bool is_known_idle(const struct stream_history *history) {
    return !history_has_unfinished(history, LAUNCHES) &&
           history->finished[TRANSFERS] == history->transfers_begun;
}

enum stream_state stream_query(struct stream_history *history) {
    struct stream_point point = history_now(history);
    if (is_known_idle(history))
        return STREAM_IS_IDLE;
    /* A thread's own default stream has no name elsewhere, but the legacy stream answers for it. */
    bool has_name = history->key.stream != CU_STREAM_PER_THREAD;
    CUresult status = ask(history, has_name ? history->key.stream : CU_STREAM_LEGACY);
    /* If the stream was destroyed meanwhile, the next one with its handle may have answered. */
    if (status == CUDA_SUCCESS && has_name && history->generation == point.generation)
        history_finish(point);
    if (status == CUDA_SUCCESS && !history_has_orphans(history))
        return STREAM_IS_IDLE;
    return status == CUDA_ERROR_NOT_READY ? STREAM_IS_BUSY : STREAM_IS_UNKNOWN;
}

bool streams_are_busy(const struct context *context, bool may_ask) {
    INTERN_EACH (struct stream_history, history, history_table)
        if (LOAD(history->context) == context && !is_known_idle(history) &&
            (!may_ask || stream_query(history) == STREAM_IS_BUSY))
            return true;
    return false;
}
