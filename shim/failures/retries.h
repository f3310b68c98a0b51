/* Caching allocators let a request fail, give back their cache or ask for less, and go on. */
#pragma once

#include "failures/state.h"
#include "record/errors.h"

void retries_note_refusal(struct failure_state *own, struct failure *failure);

/* After an allocation succeeded while the thread has refusals. */
void retries_note_success(struct failure_state *own, const struct call *call, size_t bytes);
