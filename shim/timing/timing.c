#include "timing/timing.h"

#include "base/options.h"
#include "gpu/kernels.h"
#include "timing/overlap.h"
#include "timing/polling.h"

APART struct timing_under_way timing_start(struct lane **lane, const struct call *call,
                                           const struct submission *work, const struct tally *tally,
                                           struct stream_history *history,
                                           placed_listener *on_placed) {
    if (options.timing == TIMING_OFF || work->is_untimed)
        return (struct timing_under_way){0};
    struct context *context =
        history && history->is_open ? history->context : context_of_stream(work->stream);
    if (!context || context->type == CONTEXT_UNKNOWN)
        return (struct timing_under_way){0};
    enum hazard hazard =
        options.timing == TIMING_ALL ? NO_HAZARD : overlap_hazard(context, history, work, tally);
    if (hazard) {
        STORE(whole_of(tally->work)->hazard, hazard);
        enum readiness readiness = polling_readiness_for(tally->work);
        if (readiness != POLLING_IS_READY)
            return (struct timing_under_way){.is_postponed = readiness == POLLING_LATER};
    }
    if (work->type == WORK_KERNEL)
        kernel_load((CUfunction)work->subject);
    struct timed_call timed = {
        .work = tally->work,
        .thread = call->thread,
        .context = context,
        .stream = work->stream,
        .given = {.history = history},
        .one_in = tally->one_in,
        .may_block = !is_launch(work->type),
        .beside_others = overlap_others_are_busy(context, history, work),
        .on_placed = on_placed,
    };
    return hazard ? (struct timing_under_way){.watch = polling_start(&timed)}
                  : (struct timing_under_way){.sample = markers_start(lane, &timed)};
}

APART void timing_stop(struct timing_under_way timing, bool call_succeeded) {
    if (timing.sample)
        markers_stop(timing.sample, call_succeeded);
    if (timing.watch)
        polling_stop(timing.watch, call_succeeded);
}

void timing_collect(struct lane *lane) {
    polling_collect(0);
    markers_collect(lane);
}

void timing_suspend(struct context *context) {
    polling_collect(SECOND);
    markers_collect_context(context);
    guard_close(&context->guard);
}

void timing_resume(struct context *context, bool destroyed) {
    context->age += destroyed;
    guard_open(&context->guard);
}

void timing_find_running(running_listener *listener) {
    polling_find_running(listener);
    markers_find_running(listener);
}
