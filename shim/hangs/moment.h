/* What a process is doing at one moment: its threads, its stalls and its communicators.
 *
 * A hang often ends before the process does. A time-out aborts the communicator, or Ctrl-C unwinds
 * the Python stack. So the moment before is kept, and a report that comes soon after shows that. */
#pragma once

#include "hangs/stalls.h"
#include "hangs/whereabouts.h"

struct communicator_copy {
    uint64_t serial;
    struct communicator_state state;
    LIST(struct transfers) transfers;
};

struct moment {
    const char *occasion; /* "abort" or "interrupt"; NULL for the time of the report */
    int64_t time_ns, patience_ns;
    whereabouts_list threads;
    stall_list stalls;
    LIST(struct communicator_copy) communicators;
    int64_t calls, calls_to_come; /* of NCCL's; with more than those, the job has moved on */
    uint64_t communicators_made;
};

struct moment_flags {
    struct interruption interruption;
    bool is_snapshot, is_routine, with_threads, may_lock;
};

/* The one that was kept, if it still stands; or else a new one. */
const struct moment *moment_for_report(struct arena *arena, struct moment_flags flags);

/* Neither is for a signal handler. */
void moment_keep_for_abort(void);
void moment_keep_for_interrupt(struct interruption interruption);
