/* Decides whether and how a call's work is timed: with markers, by polling, or at a later call. */
#pragma once

#include "record/call.h"
#include "record/tallies.h"
#include "timing/markers.h"

struct timing_under_way {
    struct sample *sample; /* at most one of these two */
    struct watch *watch;
    bool is_postponed; /* the tally stays due */
};

/* Bracket a call whose tally is due. `history` is NULL past the cap, and `on_placed` may be.
 * Stop after the work has been added to the history. */
struct timing_under_way timing_start(struct lane **lane, const struct call *call,
                                     const struct submission *work, const struct tally *tally,
                                     struct stream_history *history, placed_listener *on_placed);
void timing_stop(struct timing_under_way timing, bool call_succeeded);

/* Reads what has finished: polled work, and one of this thread's lanes, which may be NULL. */
void timing_collect(struct lane *lane);

/* Reads what has finished in the context, on every thread. Then closes its guard, since the
 * program's next call may destroy it, and the shim's events with it. */
void timing_suspend(struct context *context);
void timing_resume(struct context *context, bool destroyed);

/* Reads what has finished on every thread, and tells of what is under way. */
void timing_find_running(running_listener *listener);
