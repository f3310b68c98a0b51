#include "observers/progress.h"

#include "base/heap.h"
#include "base/lock.h"
#include "base/options.h"
#include "gpu/capture.h"
#include "gpu/driver.h"
#include "gpu/stream_query.h"
#include "support/intern.h"

static const size_t MARKS_SIZE = MOST_STREAMS * sizeof(uint32_t);

static struct stream_key key_of(const struct call *call, CUstream stream) {
    return (struct stream_key){stream, stream_is_default(stream) ? context_needed() : NULL,
                               stream == CU_STREAM_PER_THREAD ? call->thread : NULL};
}

static bool is_of(const struct stream_history *history, struct stream_key key) {
    return history && history->key.stream == key.stream && history->key.context == key.context;
}

APART static bool is_in_current_context(const struct stream_history *history) {
    return history->key.context == context_current();
}

struct stream_history *progress_if_usual(struct stream_history *last, CUstream stream) {
    if (UNLIKELY(!last) || UNLIKELY(last->key.stream != stream) || UNLIKELY(!LOAD(last->context)) ||
        UNLIKELY(!LOAD(last->is_usual)))
        return NULL;
    if (UNLIKELY(contexts_are_several()) && stream_is_default(stream) &&
        !is_in_current_context(last))
        return NULL;
    return last;
}

void progress_add(struct stream_history *history, const struct call *call, struct tally *tally,
                  const struct stack *stack) {
    lock_take(&history->lock);
    history_add(history, tally->name, stack, LOAD(call->thread->outermost.start_ns));
    STORE(history->newest_tally, tally);
    lock_release(&history->lock);
}

struct stream_history *progress_of_stream(struct stream_history **last, const struct call *call,
                                          CUstream stream) {
    struct stream_key key = key_of(call, stream);
    if (!is_of(*last, key))
        *last = history_at(key, options.blame);
    return *last;
}

struct stream_history *progress_before_launch(struct stream_history **last, const struct call *call,
                                              CUstream stream) {
    struct stream_history *history = progress_of_stream(last, call, stream);
    if (history && history->is_marked && history->launching++ > 0)
        history->marks_unreliable = true;
    return history;
}

/* The write waits for the launch, and never happens if it faults. */
static bool write_mark(struct stream_history *history, const struct context *context,
                       CUstream stream, uint64_t number) {
    CUdeviceptr marks = context->marks_on_device;
    if (!marks || !capture_forbid(stream))
        return false;
    atomic_uint_least32_t *mark = &context->marks[history->index];
    if (history->mark != mark) {
        *mark = (uint32_t)(number - 1);
        history->mark = mark;
    }
    CUresult status =
        DRIVER_CALL(cuStreamWriteValue32_v2, stream, marks + history->index * sizeof *mark,
                    (uint32_t)number, CU_STREAM_WRITE_VALUE_DEFAULT);
    capture_permit();
    /* After a kernel fault this write must fail. Earlier marks stay reliable. */
    return status == CUDA_SUCCESS || driver_status_is_sticky(status);
}

/* Asked only once a launch has shown that the stream's handle is good. */
static struct context *context_of_history(struct stream_history *history, CUstream stream) {
    struct context *context = LOAD(history->context);
    if (!context && (context = context_of_stream(stream))) {
        history->epochs = &context->epochs;
        history->context = context;
    }
    return context;
}

void progress_after_launch(struct stream_history *history, const struct call *call, CUstream stream,
                           struct tally *tally, const struct stack *line) {
    const struct context *context = tally ? context_of_history(history, stream) : NULL;
    if (context && history->is_marked) {
        const struct stack *stack = line && line->python_count ? line : call_detail_stack(call);
        lock_take(&history->lock);
        uint64_t number =
            history_add(history, tally->name, stack, LOAD(call->thread->outermost.start_ns));
        if (!write_mark(history, context, stream, number))
            history->marks_unreliable = true;
        lock_release(&history->lock);
    } else if (context) {
        progress_add(history, call, tally, line);
    }
    if (history->is_marked)
        history->launching--;
}

void progress_before_transfer(struct stream_history *history, const struct call *call,
                              const struct stack *line) {
    if (!history)
        return;
    if (!LOAD(history->first_transfer) &&
        LOAD(history->launched) == LOAD(history->launched_when_sampled)) {
        STORE(history->first_transfer_ns, LOAD(call->thread->outermost.start_ns));
        STORE(history->first_transfer, line);
    }
    ADD(history->transfers_begun, 1);
}

void progress_after_transfer(struct stream_history *history, CUstream stream, bool succeeded,
                             bool is_copy) {
    if (!history)
        return;
    if (succeeded && context_of_history(history, stream) && is_copy &&
        !LOAD(history->may_be_copying))
        STORE(history->may_be_copying, true);
    ADD(history->transfers_returned, 1);
}

APART struct awaited progress_before_stream_wait(struct stream_history *last,
                                                 const struct call *call, CUstream stream) {
    struct stream_key key = key_of(call, stream);
    struct stream_history *history = is_of(last, key) ? last : history_find(key);
    return history ? (struct awaited){&history->finished, history->launched} : (struct awaited){0};
}

struct awaited progress_before_context_wait(struct context *context) {
    if (!context)
        return (struct awaited){0};
    return (struct awaited){&context->epochs.first_unfinished, ++context->epochs.current};
}

void progress_after_wait(struct awaited wait) {
    if (wait.progress)
        advance_to(wait.progress, wait.goal);
}

/* Now, while the context has no work that registering could wait for. The page is the shim's
 * own, and stays readable after a reset. */
void progress_context_opened(struct context *context) {
    static PER_PROCESS struct lock registering;
    CUdeviceptr address;
    if (!options.blame || context->marks_on_device || !lock_within(&registering, 0))
        return;
    if (!context->marks)
        context->marks = pages_alloc(MARKS_SIZE);
    if (context->marks && context_enter(context)) {
        CUstreamCaptureMode mode = capture_relax();
        if (DRIVER_OK(cuMemHostRegister_v2, context->marks, MARKS_SIZE,
                      CU_MEMHOSTREGISTER_DEVICEMAP) &&
            DRIVER_OK(cuMemHostGetDevicePointer_v2, &address, context->marks, 0))
            context->marks_on_device = address;
        capture_restore(mode);
        context_leave();
    }
    lock_release(&registering);
}

void progress_context_destroyed(struct context *context) {
    context->marks_on_device = 0;
    INTERN_EACH (struct stream_history, history, history_table) {
        if (history->epochs != &context->epochs)
            continue;
        advance_to(&history->finished, history->launched);
        history->context = NULL;
        history->has_had_work = false;
    }
}

APART void progress_stream_destroyed(CUstream stream) {
    struct stream_history *history = history_find((struct stream_key){.stream = stream});
    if (!history)
        return;
    lock_take(&history->lock);
    history->context = NULL;
    history->has_had_work = history->has_dependent_launches = history->may_be_copying = false;
    lock_release(&history->lock);
    stream_query_await();
}
