/* Decides what a status other than success means: an error, a fault, a probe, or nothing. */
#pragma once

#include "failures/state.h"
#include "gpu/contexts.h"

/* For a call that failed inside another. */
void outcome_note_inner(struct failure_state *own, const struct call *call, int status);

struct outcome {
    int status_to_mark; /* of an error, or of a fault's first sighting; else 0 */
    const struct failure *new_error;
    const struct fault *new_fault;
};
/* For an outermost call that failed, or inside which another may have. */
struct outcome outcome_record(struct failure_state *own, const struct call *call, int status);

/* Before a context ends: measures its use, which also shows a fault that no call has met. */
void outcome_check_context(const struct context *context);

/* True also if CUDA had shut down or its context was dead: the program did ask for the release. */
bool release_counts(const struct call *call, int status);
