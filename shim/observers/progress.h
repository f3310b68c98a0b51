/* Follows which launches may still be running, so that a fault or a hang can name them. */
#pragma once

#include "gpu/contexts.h"
#include "record/call.h"
#include "record/tallies.h"

/* `last` is where the thread keeps the history of its last launch. NULL unless this launch is on
 * the same stream, and needs no more than progress_add(). */
struct stream_history *progress_if_usual(struct stream_history *last, CUstream stream);
/* After that launch has succeeded. */
void progress_add(struct stream_history *history, const struct call *call, struct tally *tally,
                  const struct stack *line);

/* Bracket any launch on a stream that is not capturing. The first may return NULL; `tally` is NULL
 * if the launch failed. */
struct stream_history *progress_before_launch(struct stream_history **last, const struct call *call,
                                              CUstream stream);
void progress_after_launch(struct stream_history *history, const struct call *call, CUstream stream,
                           struct tally *tally, const struct stack *line);

/* For other work than launches. NULL past the cap, which the next two accept. */
struct stream_history *progress_of_stream(struct stream_history **last, const struct call *call,
                                          CUstream stream);
void progress_before_transfer(struct stream_history *history, const struct call *call,
                              const struct stack *line);
void progress_after_transfer(struct stream_history *history, CUstream stream, bool succeeded,
                             bool is_copy);

/* Bracket a call that waits for a stream or a context; call the last only if it succeeded. */
struct awaited {
    atomic_uint_least64_t *progress;
    uint64_t goal;
};
struct awaited progress_before_stream_wait(struct stream_history *last, const struct call *call,
                                           CUstream stream);
struct awaited progress_before_context_wait(struct context *context);
void progress_after_wait(struct awaited wait);

void progress_context_opened(struct context *context);
void progress_context_destroyed(struct context *context);
void progress_stream_destroyed(CUstream stream);
