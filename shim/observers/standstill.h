/* Whether the process has stopped giving the GPU work, and stands where it does not usually wait.
 *
 * The sampling thread learns the usual places, and keeps the threads of a process that stands
 * still. They are thus known even if Ctrl-C unwinds them, or ends the workers first. */
#pragma once

#include "observers/whereabouts.h"

struct standstill {
    whereabouts_list threads; /* with those of the forked workers, if it may wait for them */
    int64_t ended_ns;         /* when the signal came */
    struct arena arena;
};

/* For the sampling thread. `has_work` unless the GPU is known to have had none. */
void standstill_note_sample(struct arena *arena, bool has_work);

/* Call when a signal asks the process to end, or ends it. Safe in a handler. */
void standstill_note_signal(void);

/* Whether such a signal has come lately. */
bool standstill_saw_signal(void);

/* Whether it has, and the first of them came by that time of clock_ns(). */
bool standstill_signal_came_by(int64_t time_ns);

/* Whether it has, and the GPU had work until about then. */
bool standstill_signal_met_work(void);

/* The standstill that such a signal found, or NULL if there was none or the work has gone on. */
const struct standstill *standstill_at_signal(void);
