/* The shim's life in a process: start-up, CUDA's first use, fork and exit. */
#pragma once

#include "table/table.h"

/* For each call while CUDA has not been used yet: starts recording if this one is a use. */
void lifecycle_note_call(const struct function *function);

/* Pauses nest: recording goes on when each has been resumed. */
void lifecycle_change_pauses(int change);

/* After a context was opened: arranges to read the GPU's figures at exit, before CUDA's own
 * exit handlers tear it down. */
void lifecycle_watch_exit(void);
