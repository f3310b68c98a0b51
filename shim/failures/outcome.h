/* Decides what a status other than success means: an error, a fault, a probe, or nothing. */
#pragma once

#include "gpu/contexts.h"
#include "record/call.h"

enum { MOST_REFUSALS = 4 };

/* What a thread keeps about failures until its outermost call knows what they meant. */
struct failure_state {
    /* Requests for memory that failed since the last one succeeded. */
    size_t refusal_count;
    struct refusal {
        struct failure *failure;
        size_t bytes;
        int64_t count;
    } refusals[MOST_REFUSALS];

    /* The last inner call that failed, if `inner_status` is not 0, and what the driver said. */
    int inner_status;
    const struct function *inner_function;
    char inner_message[MESSAGE_SIZE];

    struct operands operands;
    int operands_status;
    const struct function *given_operands;
};

/* For a call that failed inside another. */
void outcome_note_inner(struct failure_state *own, const struct call *call, int status);

struct outcome {
    int status_to_mark; /* of an error, or of a fault's first sighting; else 0 */
    const struct failure *new_error;
    const struct fault *new_fault;
};
/* For an outermost call that failed, or inside which another may have. */
struct outcome outcome_record(struct failure_state *own, const struct call *call, int status);

/* Before a context or the process ends: measures its memory, and so finds any unseen fault. */
void outcome_check_context(const struct context *context);

/* Whether a release settles its object. It does even if it failed by a shutdown or a fault. */
bool release_counts(const struct call *call, int status);
