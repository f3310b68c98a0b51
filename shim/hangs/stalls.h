/* Finds the calls, kernels and host functions that have stalled, from the records alone. */
#pragma once

#include "base/arena.h"
#include "record/communicators.h"
#include "record/faults.h"

struct stall {
    enum stall_cause cause;
    int64_t since_ns;
    pid_t thread;                /* that waits, or is in the callback */
    const struct function *call; /* in which it waits */
    const struct stack *stack;   /* of the call that gave the callback to a stream */
    LIST(struct suspect)
    suspects; /* the launches that may be running, oldest first on each stream */
};
typedef LIST(struct stall) stall_list;

/* How long a wait must last to count as a stall. The limit is lower if the user ended the process
 * or asked for the report. */
int64_t stall_patience(bool is_routine);

/* The host functions that have not returned, or else the one most specific stall. */
stall_list stalls_find(struct arena *arena, int64_t patience_ns);

/* When the latest stall began, or 0. Unlike stalls_find(), it needs no memory. */
int64_t stalls_latest_start(int64_t patience_ns);

/* Drops the suspects that are not running, if one is known to be. It asks the driver on a new
 * thread, since the driver may not answer, and waits briefly. The caller must hold `publishing`. */
void narrow_to_running(struct stall *stall);
