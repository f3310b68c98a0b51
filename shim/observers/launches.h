/* The latest launches of each stream with their lines, for a kernel fault or a hang. */
#pragma once

#include "gpu/progress.h"
#include "record/call.h"

/* After progress_before_launch() and the real call. `kernel` is NULL if that failed. */
ALWAYS_INLINE void launches_note(struct stream_history *history, const struct call *call,
                                 CUstream stream, const char *kernel) {
    enum { FRAMES = 6 }; /* enough to pass nvcc's stubs and a wrapper or two */
    const struct stack *stack = NULL;
    if (kernel && UNLIKELY(history->is_marked))
        stack = call_capture(call, STACK_WHOLE | STACK_EXPENDABLE);
    else if (kernel &&
             walker_called_by_program(&call->thread->walker, call->thread->outermost.caller))
        stack = call_capture(call, FRAMES | STACK_EXPENDABLE);
    progress_after_launch(history, stream, kernel, stack, call_time(call));
}
