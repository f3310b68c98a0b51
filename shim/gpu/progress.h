/* Follows which launches may still be running, so that a fault or a hang can name them. */
#pragma once

#include "gpu/contexts.h"
#include "gpu/driver.h"

ALWAYS_INLINE struct stream_key stream_key_of(const void *thread, CUstream stream) {
    if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
        return (struct stream_key){(uintptr_t)stream, 0, STREAM_CREATED};
    CUcontext context = NULL;
    DRIVER_CALL(cuCtxGetCurrent, &context);
    if (stream == CU_STREAM_LEGACY)
        return (struct stream_key){0, (uintptr_t)context, STREAM_DEFAULT};
    return (struct stream_key){(uintptr_t)thread, (uintptr_t)context, STREAM_PER_THREAD};
}

ALWAYS_INLINE bool history_is_of(const struct stream_history *history, struct stream_key key) {
    return history && history->key.stream == key.stream && history->key.context == key.context;
}

struct stream_history *progress_switch_stream(struct stream_history **last, struct stream_key key);
void progress_after_rare_launch(struct stream_history *history, CUstream stream, const char *kernel,
                                const struct stack *stack, int64_t time_ns);

/* Before a launch on a stream that is not capturing. `last` is where the thread keeps the result,
 * which may be NULL. */
ALWAYS_INLINE struct stream_history *progress_before_launch(struct stream_history **last,
                                                            const void *thread, CUstream stream) {
    struct stream_key key = stream_key_of(thread, stream);
    struct stream_history *history = *last;
    if (UNLIKELY(!history_is_of(history, key)) && !(history = progress_switch_stream(last, key)))
        return NULL;
    if (UNLIKELY(history->is_marked) && history->launching++ > 0)
        history->marks_unreliable = true;
    return history;
}

/* `kernel` is NULL if the launch failed. */
ALWAYS_INLINE void progress_after_launch(struct stream_history *history, CUstream stream,
                                         const char *kernel, const struct stack *stack,
                                         int64_t time_ns) {
    if (UNLIKELY(!kernel || history->is_marked || !LOAD(history->context))) {
        progress_after_rare_launch(history, stream, kernel, stack, time_ns);
        return;
    }
    lock_take(&history->lock);
    history_add(history, kernel, stack, time_ns);
    lock_release(&history->lock);
}

/* Bracket a call that waits for a stream or a context; call the last only if it succeeded. */
struct awaited {
    atomic_uint_least64_t *progress;
    uint64_t goal;
};
struct awaited progress_before_stream_wait(struct stream_history *last, const void *thread,
                                           CUstream stream);
struct awaited progress_before_context_wait(struct context *context);
void progress_after_wait(struct awaited wait);

void progress_context_opened(struct context *context);
void progress_context_destroyed(struct context *context);
void progress_stream_destroyed(CUstream stream);
