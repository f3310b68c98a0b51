#pragma once

#include "base/arena.h"

/* As with_arena(), on a fresh 8 MiB stack: the calling thread's may be tiny, or nearly used up.
 * The program's floating-point traps, rounding and flags are set aside meanwhile. */
bool run_on_own_stack(arena_job *job, void *argument);

/* For a short task that needs more stack than a fiber may have. Signals wait until it is done. */
void run_with_room(void (*task)(void *), void *argument);
