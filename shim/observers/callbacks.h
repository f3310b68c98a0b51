/* Knows which of the program's host functions the driver is running. */
#pragma once

#include "record/call.h"
#include "record/events.h"

struct callback {
    struct callback_key {
        const void *function;
        const struct stack *stack; /* of the call that gave it to a stream */
    } key;
    unsigned index; /* of its wrapper */
    /* When and where its latest run began. The time is 0 once that run has returned. */
    atomic_int_least64_t start_ns;
    _Atomic pid_t thread;
};
extern const struct intern_table callback_table;

/* What to give the driver: a wrapper that only calls `function`, or else `function` itself. */
const void *callbacks_wrap(const struct call *call, const void *function,
                           struct CUstream_st *stream);
