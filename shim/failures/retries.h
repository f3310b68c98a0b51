/* Caching allocators let a request fail, give back their cache or ask for less, and go on. */
#pragma once

#include "record/call.h"
#include "record/errors.h"

void retries_note_refusal(struct call *outermost, struct failure *failure);

/* After an allocation succeeded while the thread has refusals. */
void retries_note_success(struct call *call, size_t bytes);
