/* Keeps the shim's own driver calls away from a stream or context that is being destroyed, and from
 * a capture that is beginning. Entering never waits: only the program's rare call does. */
#pragma once

#include "base/common.h"

/* Open when zeroed. */
struct guard {
    atomic_int users, closers;
};

/* False while the guard is closed. Also false on the shim's own threads once the process exits,
 * since CUDA's exit handlers run next. Leave only after a successful enter. */
bool guard_enter(struct guard *guard);
void guard_leave(struct guard *guard);

/* Bracket the program's call. Closing waits for those inside, for about a second at most: one of
 * them may be waiting for the driver's lock, behind a call that waits for this thread. */
void guard_close(struct guard *guard);
void guard_open(struct guard *guard);
