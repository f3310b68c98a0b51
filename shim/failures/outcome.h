/* Decides what a status other than success means: an error, a probe, or nothing. */
#pragma once

#include "gpu/contexts.h"
#include "record/call.h"

/* After a driver call failed: what the driver said belongs to that failure. */
void outcome_keep_log(struct thread *thread);

/* For a call that failed, or inside which another did. */
void outcome_record(struct call *call, int status);

/* Before a context ends: measures its use, which also shows a fault that no call has met. */
void outcome_check_context(const struct context *context);

/* CUDA had already shut down. */
bool status_is_too_late(const struct function *function, int status);

/* The context is dead, and every later call in it fails the same way. */
bool status_is_sticky(const struct function *function, int status);
