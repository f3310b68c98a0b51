#pragma once

#include "base/arena.h"

/* Address space for a stack, or NULL. Only its top `usable` bytes can be touched until
 * stack_open(), which opens all but a guard page. mlockall() makes none of the rest resident. */
char *stack_reserve(size_t size, size_t usable);
void stack_open(char *stack, size_t size);

/* As with_arena(), on a fresh 8 MiB stack: the calling thread's may be tiny, or nearly used up.
 * The program's floating-point traps, rounding and flags are set aside meanwhile. */
bool run_on_own_stack(arena_job *job, void *argument);

/* For a short task that needs more stack than a fiber may have. Signals wait until it is done. */
void run_with_room(void (*task)(void *), void *argument);
