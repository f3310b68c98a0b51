/* Failed calls, one record for each stack and code. */
#pragma once

#include "stack/stack.h"

struct failure_key {
    const struct stack *stack;
    const char *call; /* its symbol */
    int32_t code;
    int32_t is_probe; /* provoked and handled by a runtime, library or framework */
};

struct failure {
    struct failure_key key;
    /* Of the first occurrence. */
    const char *name, *message;
    int64_t time_ns;
    atomic_int_least64_t count;
};

/* `message` may be empty. Returns NULL once the table is full. */
struct failure *failure_record(struct failure_key key, const char *name, const char *message,
                               int64_t time_ns);

/* In the order of their first occurrence. */
struct failure *errors_first(void);
struct failure *probes_first(void);
