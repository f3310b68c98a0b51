/* One intercepted call, as its decoder sees it. The outermost call on a thread owns the count,
 * the error and the NVTX range; the driver calls inside it supply the facts. */
#pragma once

#include "gpu/cuda_api.h"
#include "record/ledger.h"
#include "record/threads.h"
#include "table/hooks.h"

/* Which slow habit the call's host time counts towards. */
struct claim {
    bool is_made;
    struct stake *stake, *if_slow; /* the second gets the time beyond `slow_ns`, instead */
    int64_t slow_ns, most_ns;
};

struct call {
    const struct function *function;
    const struct hook *hook;
    const void *target;
    const struct arch_arguments *arguments;
    const struct arch_return_point *caller;
    struct thread *thread;
    struct call *parent, *outermost;
    bool recorded; /* false while paused: nothing new is noted, but frees still settle */
    int program_errno;

    /* The rest is used in the outermost call only. */
    bool range_open, labelled, stack_known, has_operands;
    int inner_status; /* of the last inner call that failed, or 0 */
    const struct function *inner_failure;
    int64_t start_ns;
    const struct stack *stack;
    struct library_handle *making_handle;
    struct claim claim;
};

static inline struct call *current_call(void) {
    return this_thread->call;
}

/* Calls the real function with the program's own arguments. A decoder does so exactly once. */
int call_forward(struct call *call);

/* The program's stack at the outermost call. Each of these may return NULL. */
const struct stack *call_stack(struct call *call);
/* The same, for details that a report can do without. */
const struct stack *call_expendable_stack(const struct call *call);
/* For hot paths: its first frame; and its first few, if they start in the user's own module. */
const struct stack *call_caller(const struct call *call);
const struct stack *call_short_stack(const struct call *call);

/* When the outermost call began, counted from CUDA's first use. */
int64_t call_time(const struct call *call);

struct source call_source(struct call *call, enum kind kind, int device);

/* Stream 0 under a name that means the same in every variant. */
static inline CUstream call_stream(const struct call *call, CUstream stream) {
    if (stream)
        return stream;
    return call->function->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}
