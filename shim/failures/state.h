/* What a thread keeps about failures until its outermost call knows what they meant. */
#pragma once

#include "record/call.h"
#include "record/events.h"

enum { MOST_REFUSALS = 4 };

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
