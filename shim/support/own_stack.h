#pragma once

#include <stdbool.h>

/* Runs `job` on a fresh 8 MiB stack: the calling thread's may be tiny, or nearly used up.
 * False, without running it, if there is no memory for that. */
bool run_on_own_stack(void (*job)(void *), void *argument);
