/* Follows which launches may still be running, so that a fault or a hang can name them. */
#pragma once

#include "gpu/contexts.h"
#include "record/threads.h"

/* Bracket a launch on a stream that is not capturing. The first may return NULL. */
struct queue *progress_before_launch(struct thread *thread, CUstream stream);
struct launch {
    CUstream stream;
    const char *kernel; /* NULL if the launch failed */
    const struct stack *stack;
    int64_t time_ns;
};
void progress_after_launch(struct queue *queue, const struct launch *launch);

/* Bracket a call that waits for a stream or a context; call the last only if it succeeded. */
struct awaited {
    atomic_uint_least64_t *progress;
    uint64_t goal;
};
struct awaited progress_before_stream_wait(struct thread *thread, CUstream stream);
struct awaited progress_before_context_wait(struct context *context);
void progress_after_wait(struct awaited wait);

void progress_context_opened(struct context *context);
void progress_context_destroyed(struct context *context);
void progress_stream_destroyed(CUstream stream);
