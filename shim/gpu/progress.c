#include "gpu/progress.h"

#include "base/heap.h"
#include "base/lock.h"
#include "base/options.h"
#include "gpu/capture.h"
#include "gpu/driver.h"
#include "support/intern.h"

/* The host can be about a thousand launches ahead of the one that faults. */
enum { ORDINARY_RING_LENGTH = 64, BLAME_RING_LENGTH = 2048 };
static const size_t MARKS_SIZE = MOST_QUEUES * sizeof(uint32_t);

static struct queue_key key_of(const struct thread *thread, CUstream stream) {
    CUcontext context = NULL;
    if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
        return (struct queue_key){(uintptr_t)stream, 0, STREAM_CREATED};
    DRIVER_CALL(cuCtxGetCurrent, &context);
    if (stream == CU_STREAM_LEGACY)
        return (struct queue_key){0, (uintptr_t)context, STREAM_DEFAULT};
    return (struct queue_key){(uintptr_t)thread, (uintptr_t)context, STREAM_PER_THREAD};
}

static bool is_threads_last(const struct thread *thread, struct queue_key key) {
    return thread->queue && thread->queue->key.stream == key.stream &&
           thread->queue->key.context == key.context;
}

struct queue *progress_before_launch(struct thread *thread, CUstream stream) {
    struct queue_key key = key_of(thread, stream);
    if (!is_threads_last(thread, key))
        thread->queue = queue_at(key, options.blame ? BLAME_RING_LENGTH : ORDINARY_RING_LENGTH);
    struct queue *queue = thread->queue;
    if (queue && options.blame && queue->launching++ > 0)
        queue->marks_unreliable = true;
    return queue;
}

/* The write waits for the launch, and never happens if it faults. */
static bool write_mark(struct queue *queue, const struct context *context, CUstream stream,
                       uint64_t number) {
    CUdeviceptr marks = context->marks_on_device;
    if (!marks || !capture_forbid(stream))
        return false;
    atomic_uint_least32_t *mark = &context->marks[queue->index];
    if (queue->mark != mark) {
        *mark = (uint32_t)(number - 1);
        queue->mark = mark;
    }
    CUresult status =
        DRIVER_CALL(cuStreamWriteValue32_v2, stream, marks + queue->index * sizeof *mark,
                    (uint32_t)number, CU_STREAM_WRITE_VALUE_DEFAULT);
    capture_permit();
    /* After a fault no mark is due. */
    return status == CUDA_SUCCESS || driver_status_is_sticky(status);
}

/* Asked only once a launch has shown that the stream's handle is good. */
static struct context *context_of_queue(struct queue *queue, CUstream stream) {
    struct context *context = LOAD(queue->context);
    if (!context && (context = context_of_stream(stream))) {
        queue->epochs = &context->epochs;
        queue->context = context;
    }
    return context;
}

void progress_after_launch(struct queue *queue, const struct launch *launch) {
    const struct context *context = launch->kernel ? context_of_queue(queue, launch->stream) : NULL;
    if (context) {
        lock_take(&queue->lock);
        uint64_t number = queue_add(queue, launch->kernel, launch->stack, launch->time_ns);
        if (options.blame && !write_mark(queue, context, launch->stream, number))
            queue->marks_unreliable = true;
        lock_release(&queue->lock);
    }
    if (options.blame)
        queue->launching--;
}

struct awaited progress_before_stream_wait(struct thread *thread, CUstream stream) {
    struct queue_key key = key_of(thread, stream);
    struct queue *queue = is_threads_last(thread, key) ? thread->queue : queue_find(key);
    return queue ? (struct awaited){&queue->finished, queue->launched} : (struct awaited){0};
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
    static PER_PROCESS pthread_mutex_t registering;
    CUdeviceptr address;
    if (!options.blame || context->marks_on_device || pthread_mutex_trylock(&registering) != 0)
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
    pthread_mutex_unlock(&registering);
}

void progress_context_destroyed(struct context *context) {
    context->marks_on_device = 0;
    INTERN_EACH (struct queue, queue, queues_first()) {
        if (queue->epochs != &context->epochs)
            continue;
        advance_to(&queue->finished, queue->launched);
        queue->context = NULL;
    }
}

void progress_stream_destroyed(CUstream stream) {
    struct queue *queue = queue_find((struct queue_key){(uintptr_t)stream, 0, STREAM_CREATED});
    if (queue)
        queue->context = NULL;
}
