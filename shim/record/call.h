/* One intercepted call. The outermost call on a thread owns the count, the stack, the error and
 * the NVTX range; the driver calls inside it supply the facts. */
#pragma once

#include "record/session.h"
#include "record/threads.h"
#include "stack/doer.h"

struct call {
    const struct function *function;
    const struct function *enclosing; /* whose call this one is inside; NULL for the outermost */
    struct thread *thread;
    bool recorded; /* false while paused: nothing new is noted, but frees still settle */

    /* For forwarding it. */
    int program_errno;
    unsigned words;
    int status; /* if it was made already: then there is no target */
    const void *target;
    const struct hook *hook;
    struct call *interrupted; /* whose decoder a signal handler may have kept from starting */
    const struct arch_frame *frame;
};

static inline const struct function *call_outermost(const struct call *call) {
    return LOAD(call->thread->outermost.function);
}

/* When the outermost call began, counted from CUDA's first use. */
static inline int64_t call_time(const struct call *call) {
    int64_t start_ns = LOAD(call->thread->outermost.start_ns);
    return (UNLIKELY(!start_ns) ? clock_ns() : start_ns) - session.start_ns;
}

/* Where the outermost call returns to. */
static inline const struct arch_return_point *call_return_point(void) {
    return arch_return_point_at(here.frame);
}

static inline bool call_came_by_lookup(void) {
    return UNLIKELY(LOAD(here.hook->route) == ROUTE_DRIVER) && hook_is_bound(here.hook);
}

static inline unsigned call_wishes(unsigned wishes) {
    return wishes | (call_came_by_lookup() ? STACK_FROM_LOOKUP : 0);
}

/* The program's stack at the outermost call, as stack_capture() gives it. */
ALWAYS_INLINE const struct stack *call_capture(const struct call *call, unsigned wishes) {
    return stack_capture(&call->thread->walker, call_return_point(), call_wishes(wishes));
}

/* The same, with the forward line if the call is part of a backward pass. */
ALWAYS_INLINE const struct stack *call_capture_with_forward(const struct call *call,
                                                            unsigned wishes) {
    struct walker *walker = &call->thread->walker;
    const struct stack *own = call_capture(call, wishes);
    return UNLIKELY(walker->node_run) ? doer_add_forward(walker, own, wishes) : own;
}

ALWAYS_INLINE const struct stack *call_stack(const struct call *call) {
    return call_capture_with_forward(call, STACK_WHOLE);
}

/* The same, for advice and suspects, which must not crowd out the stacks of leaks. */
ALWAYS_INLINE const struct stack *call_detail_stack(const struct call *call) {
    return call_capture_with_forward(call, STACK_WHOLE | STACK_EXPENDABLE);
}

/* The calling frame alone. */
ALWAYS_INLINE const struct stack *call_caller(const struct call *call) {
    return call_capture(call, 1 | STACK_EXPENDABLE);
}

static inline bool call_is_in_backward_pass(const struct call *call) {
    return doer_is_in_node(&call->thread->walker);
}

/* The line that the call's work, or its wait, is charged to. May be NULL: under Python, a
 * framework's own thread has no line of the user's to find. */
static inline const struct stack *call_line(const struct call *call) {
    enum { FRAMES = 32 }; /* enough to pass nvcc's stubs and Thrust's wrappers */
    struct walker *walker = &call->thread->walker;
    if (UNLIKELY(LOAD(modules_python) || walker->node_run))
        return doer_apart(walker, call_return_point(),
                          call_wishes(FRAMES | STACK_OF_WORK | STACK_OF_PROGRAM));
    return call_capture(call, FRAMES | STACK_OF_WORK);
}
