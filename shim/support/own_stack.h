#pragma once

#include "base/arena.h"

/* As with_arena(), on a fresh 8 MiB stack: the calling thread's may be tiny, or nearly used up.
 * The program's floating-point traps, rounding and flags are set aside meanwhile. */
bool run_on_own_stack(arena_job *job, void *argument);
