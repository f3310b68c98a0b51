#include "streams.h"

#include "../private_table.h"
#include "capture.h"
#include "graphs.h"
#include "kernels.h"
#include "memory.h"
#include "queues.h"

#include <pthread.h>
#include <signal.h>

static void finish(void *stream) {
    capture_forget_stream(stream);
    queues_forget(stream);
}

CUstream stream_create(CUcontext context, unsigned flags) {
    static unsigned long long last_id;
    CUstream stream = handle_create(HANDLE_STREAM, sizeof *stream, context);
    stream->handle.finish = finish;
    stream->context = context;
    stream->flags = flags;
    stream->id = ++last_id;
    return stream;
}

static CUstream per_thread_stream(CUcontext context) {
    static _Thread_local struct {
        unsigned long long context_id;
        CUstream stream;
    } own[MOST_DEVICES];
    if (own[context->device].context_id != context->id) {
        own[context->device].context_id = context->id;
        own[context->device].stream = stream_create(context, CU_STREAM_DEFAULT);
    }
    return own[context->device].stream;
}

CUresult stream_resolve(CUstream *stream) {
    if (*stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD) {
        VALID_HANDLE(*stream, HANDLE_STREAM);
        return context_check((*stream)->context);
    }
    CUcontext context = context_current();
    TRY(context_check(context));
    *stream = *stream == CU_STREAM_LEGACY ? context->legacy_stream : per_thread_stream(context);
    return CUDA_SUCCESS;
}

int64_t stream_busy_until(CUstream stream) {
    CUcontext context = stream->context;
    if (stream == context->legacy_stream)
        return context->blocking_busy_until;
    return stream->busy_until;
}

void stream_occupy_until(CUstream stream, int64_t time) {
    CUcontext context = stream->context;
    stream->trigger_time = 0;
    stream->busy_until = later(stream->busy_until, time < FOREVER ? time : FOREVER);
    context->busy_until = later(context->busy_until, stream->busy_until);
    if (!(stream->flags & CU_STREAM_NON_BLOCKING))
        context->blocking_busy_until = later(context->blocking_busy_until, stream->busy_until);
}

int64_t stream_next_start(CUstream stream) {
    if (stream->flags & CU_STREAM_NON_BLOCKING)
        return stream->busy_until;
    return later(stream_busy_until(stream), stream->context->legacy_stream->busy_until);
}

void stream_hold(CUstream stream, const struct gate_times *times) {
    stream->gate = gate_after(stream->gate, times);
    stream->context->gate = gate_of_both(stream->context->gate, stream->gate);
}

CUresult stream_wait(CUstream stream) {
    gate_wait(stream->gate);
    return timeline_wait(stream->context, stream_busy_until(stream));
}

struct host_call {
    struct work work;
    struct gate *gate;
    int64_t start;
    _Atomic int64_t done_at;
};

static void *call_when_due(void *argument) {
    struct host_call *call = argument;
    driver_lock();
    gate_wait(call->gate);
    driver_unlock();
    sleep_ns(call->start - now_ns());
    call->work.function(call->work.data);
    call->done_at = now_ns();
    return NULL;
}

static CUresult call_host_later(CUstream stream, const struct work *work) {
    struct host_call *call = must_allocate(sizeof *call);
    sigset_t all, before;
    pthread_t thread;
    *call = (struct host_call){*work, stream->gate, stream_busy_until(stream), 0};
    stream_hold(stream, &(struct gate_times){&call->done_at, NULL});
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started =
        pthread_create(&thread, NULL, call_when_due, call) == 0 && pthread_detach(thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult call_host(CUstream stream, const struct work *work) {
    if (settings.calls_host_later)
        return call_host_later(stream, work);
    if (stream_wait(stream) == CUDA_SUCCESS) {
        driver_unlock();
        work->function(work->data);
        driver_lock();
    }
    return CUDA_SUCCESS;
}

CUresult work_run(CUstream stream, const struct work *work) {
    CUcontext context = stream->context;
    switch (work->type) {
    case CU_GRAPH_NODE_TYPE_HOST:
        return call_host(stream, work);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return graph_memory_allocate(work);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return memory_free(work->to.address);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
        TRY(transfer_bytes(work));
        break;
    default:
        break;
    }
    bool is_early = work->is_dependent && stream->trigger_time;
    int64_t start =
        queue_admit(stream, is_early ? stream->trigger_time : stream_next_start(stream));
    if (work->type == CU_GRAPH_NODE_TYPE_KERNEL)
        start = later(start, context->full_until);
    int64_t end = start + work->behaviour.duration_ns;
    if (work->behaviour.fills_device)
        context->full_until = end;
    stream_occupy_until(stream, end);
    if (work->type == CU_GRAPH_NODE_TYPE_KERNEL)
        stream->trigger_time = start + work->behaviour.duration_ns / 2;
    if (work->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
        timeline_write_at(context, end, work->to.address, work->value);
    if (work->behaviour.fault && (!context->fault || end < context->fault_time)) {
        context->fault = work->behaviour.fault;
        context->fault_time = end;
        if (context->fault == CUDA_ERROR_ASSERT || context->fault == CUDA_ERROR_LAUNCH_FAILED)
            kernel_print_assert();
    }
    return CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, const struct work *work) {
    TRY(capture_check_use(stream));
    if (!stream->capture)
        return work_run(stream, work);
    graph_add(stream->capture->graph, work);
    return CUDA_SUCCESS;
}

static CUresult create(CUstream *stream, unsigned flags, int priority) {
    VALID(stream && flags <= CU_STREAM_NON_BLOCKING);
    *stream = stream_create(context_current(), flags);
    (*stream)->priority = priority;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER(NEED_CONTEXT);
    return create(stream, flags, 0);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    ENTER(NEED_CONTEXT);
    return create(stream, flags, priority);
}

CUresult cuStreamDestroy(CUstream stream) {
    ENTER(NEED_LOCK);
    VALID_HANDLE(stream, HANDLE_STREAM);
    TRY(context_check(stream->context));
    handle_destroy(stream);
    return CUDA_SUCCESS;
}
