/* One intercepted call. The outermost call on a thread owns the count, the stack, the error and
 * the NVTX range; the driver calls inside it supply the facts. */
#pragma once

#include "record/session.h"
#include "record/threads.h"
#include "stack/call_site.h"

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
    struct work_under_way *left_to_stub; /* if the stub forwards this launch, after its decoder */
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

/* The program's stack at the outermost call. Each of these is NULL once its table is full. */
ALWAYS_INLINE const struct stack *call_capture(const struct call *call,
                                               enum stack_request request) {
    struct walker *walker = &call->thread->walker;
    if (request == STACK_OF_LINE && UNLIKELY(LOAD(modules_python) || walker->node_run))
        return call_site_line(walker, call_return_point(), call_came_by_lookup());
    const struct stack *own =
        stack_capture(walker, call_return_point(), request, call_came_by_lookup());
    bool needs_forward = request != STACK_OF_CALLER && UNLIKELY(walker->node_run);
    return needs_forward ? call_site_add_forward(walker, own, request) : own;
}

/* For an object or an error. In a backward pass, the forward line is added. */
ALWAYS_INLINE const struct stack *call_stack(const struct call *call) {
    return call_capture(call, STACK_OF_OBJECT);
}

ALWAYS_INLINE const struct stack *call_detail_stack(const struct call *call) {
    return call_capture(call, STACK_OF_DETAIL);
}

/* The line that the call's work, or its wait, is charged to. */
ALWAYS_INLINE const struct stack *call_line(const struct call *call) {
    return call_capture(call, STACK_OF_LINE);
}

ALWAYS_INLINE const struct stack *call_caller(const struct call *call) {
    return call_capture(call, STACK_OF_CALLER);
}

static inline bool call_is_in_backward_pass(const struct call *call) {
    return call_site_node(&call->thread->walker);
}
