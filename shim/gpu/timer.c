#include "gpu/timer.h"

#include "base/clock.h"
#include "base/heap.h"
#include "gpu/capture.h"
#include "gpu/driver.h"
#include "support/intern.h"

#include <sched.h>

/* How much longer a pair of events reads than the work between them; see docs/timing.md. */
static const int64_t BUSY_STREAM_BIAS = 3000, IDLE_STREAM_BIAS = 1700;
/* Subtracting those can leave nothing of very short work, which still took some time. */
static const int64_t SHORTEST_WORK = 500;
/* A call that takes longer has done more than queue its work. */
static const int64_t QUICK_CALL = 50 * MICROSECOND;

enum { MOST_SAMPLES_PER_LANE = 4096 };

struct sample {
    struct sample *next;
    struct lane *lane;
    unsigned lane_age;
    CUevent start, end;
    struct timed_call call;
    bool stream_was_idle;
    int64_t started_ns, bias_ns;
    int64_t fired_ns; /* when its first event did, once it is placed */
};

/* Other threads touch a lane only when the context may end, and its
 * owner then skips timing instead of waiting. */
struct lane {
    struct lane_key {
        const struct thread *thread;
        const struct context *context;
    } key;
    _Atomic(const void *) holder;
    unsigned age; /* how many times the context has been destroyed */
    size_t sample_count;
    struct sample *oldest, *newest, *spare;
    struct sample *last_placed; /* keeps its events, for placing the next */
};

DETAIL_TABLE(lanes, "threads with timed work", 1 * MIB);

static bool hold(struct lane *lane, const void *holder) {
    const void *nobody = NULL;
    return atomic_compare_exchange_strong(&lane->holder, &nobody, holder);
}

static void let_go(struct lane *lane) {
    lane->holder = NULL;
}

static void put_spare(struct lane *lane, struct sample *sample) {
    sample->next = lane->spare;
    lane->spare = sample;
}

static bool time_between(CUevent first, CUevent second, int64_t *ns) {
    float milliseconds;
    if (!DRIVER_OK(cuEventElapsedTime, &milliseconds, first, second))
        return false;
    *ns = (int64_t)((double)milliseconds * MILLISECOND);
    return true;
}

/* Events tell only intervals. One on an idle stream fires at once, and ties those that follow it
 * to the host's clock. Returns the sample that is no longer needed. */
static struct sample *place(struct lane *lane, struct sample *sample, int64_t gpu_ns) {
    struct sample *previous = lane->last_placed;
    int64_t gap_ns;
    sample->fired_ns = sample->started_ns;
    if (!sample->stream_was_idle && previous &&
        time_between(previous->start, sample->start, &gap_ns) &&
        previous->fired_ns + gap_ns > sample->started_ns)
        sample->fired_ns = previous->fired_ns + gap_ns;
    sample->call.on_placed(&(struct placed_reading){&sample->call, lane->key.thread,
                                                    lane->key.context,
                                                    sample->fired_ns + sample->bias_ns, gpu_ns});
    lane->last_placed = sample;
    return previous;
}

static void read_finished(struct lane *lane) {
    for (struct sample *sample; (sample = lane->oldest);) {
        CUresult status = DRIVER_CALL(cuEventQuery, sample->end);
        int64_t gpu_ns;
        if (status == CUDA_ERROR_NOT_READY)
            break;
        lane->oldest = sample->next;
        sample->next = NULL;
        if (status == CUDA_SUCCESS && time_between(sample->start, sample->end, &gpu_ns)) {
            gpu_ns -= sample->bias_ns;
            gpu_ns = gpu_ns > SHORTEST_WORK ? gpu_ns : SHORTEST_WORK;
            work_add_reading(sample->call.work, gpu_ns, sample->call.one_in);
            if (sample->call.on_placed)
                sample = place(lane, sample, gpu_ns);
        }
        if (sample)
            put_spare(lane, sample);
    }
}

static struct sample *take_spare(struct lane *lane) {
    struct sample *sample = lane->spare;
    if (sample) {
        lane->spare = sample->next;
    } else if (lane->sample_count < MOST_SAMPLES_PER_LANE &&
               (sample = heap_alloc(sizeof *sample))) {
        lane->sample_count++;
        sample->lane = lane;
        sample->lane_age = lane->age;
    }
    if (sample && !sample->end && context_enter(lane->key.context)) {
        if ((!sample->start && !DRIVER_OK(cuEventCreate, &sample->start, CU_EVENT_DEFAULT)) ||
            !DRIVER_OK(cuEventCreate, &sample->end, CU_EVENT_DEFAULT))
            sample->end = NULL;
        context_leave();
    }
    return sample;
}

static struct lane *lane_for(struct lane **last, const struct thread *thread, CUstream stream) {
    struct lane_key key = {thread, context_of_stream(stream)};
    if (!key.context || key.context->type == CONTEXT_UNKNOWN)
        return NULL;
    if (!*last || (*last)->key.context != key.context)
        *last = intern(&lanes, &key, sizeof key, sizeof(struct lane));
    return *last;
}

static bool record_start(struct sample *sample, CUstream stream) {
    if (!sample->end || !capture_forbid(stream))
        return false;
    sample->stream_was_idle = DRIVER_OK(cuStreamQuery, stream);
    bool recorded = DRIVER_OK(cuEventRecord, sample->start, stream);
    sample->started_ns = clock_ns();
    capture_permit();
    return recorded;
}

struct sample *timer_start(struct lane **last, const struct thread *thread,
                           const struct timed_call *call) {
    struct lane *lane = lane_for(last, thread, call->stream);
    if (!lane || !hold(lane, lane))
        return NULL;
    CUstreamCaptureMode mode = capture_relax();
    read_finished(lane);
    struct sample *sample = take_spare(lane);
    if (sample && !record_start(sample, call->stream)) {
        put_spare(lane, sample);
        sample = NULL;
    }
    capture_restore(mode);
    let_go(lane);
    if (sample)
        sample->call = *call;
    return sample;
}

/* On an idle stream the first event fires at once, so the reading includes the host's time in
 * the call. Returns false if there is no telling how much of it. */
static bool find_bias(struct sample *sample, int64_t host_ns) {
    bool worked_during_call = sample->call.may_block && host_ns > QUICK_CALL;
    if (sample->stream_was_idle && !worked_during_call) {
        sample->bias_ns = host_ns + IDLE_STREAM_BIAS;
        return true;
    }
    sample->bias_ns = BUSY_STREAM_BIAS;
    if (worked_during_call || host_ns <= QUICK_CALL)
        return true;
    CUstreamCaptureMode mode = capture_relax();
    bool still_queued = DRIVER_CALL(cuEventQuery, sample->start) == CUDA_ERROR_NOT_READY;
    capture_restore(mode);
    return still_queued;
}

/* Any delay before this event reads as GPU time, if the work is over by then. */
static bool record_end(struct sample *sample, int64_t host_ns) {
    if (!capture_forbid_again(sample->call.stream))
        return false;
    bool recorded = DRIVER_OK(cuEventRecord, sample->end, sample->call.stream);
    capture_permit();
    return recorded && find_bias(sample, host_ns);
}

void timer_stop(struct sample *sample, bool call_succeeded) {
    int64_t host_ns = clock_ns() - sample->started_ns;
    struct lane *lane = sample->lane;
    bool held = hold(lane, lane);
    if (!held || sample->lane_age != lane->age) {
        heap_free(sample, sizeof *sample); /* its events may be gone */
    } else if (call_succeeded && record_end(sample, host_ns)) {
        sample->next = NULL;
        *(lane->oldest ? &lane->newest->next : &lane->oldest) = sample;
        lane->newest = sample;
    } else {
        put_spare(lane, sample);
    }
    if (held)
        let_go(lane);
}

static void collect(struct lane *lane) {
    if (!lane->oldest)
        return;
    CUstreamCaptureMode mode = capture_relax();
    read_finished(lane);
    capture_restore(mode);
}

void timer_collect(struct lane *lane) {
    if (lane && hold(lane, lane)) {
        collect(lane);
        let_go(lane);
    }
}

/* Tells this thread's suspension from another's. */
static const void *suspender(void) {
    return &here;
}

void timer_suspend(const struct context *context) {
    int64_t deadline = clock_ns() + SECOND;
    INTERN_EACH (struct lane, lane, lanes) {
        if (lane->key.context != context)
            continue;
        while (!hold(lane, suspender()) && clock_ns() < deadline)
            sched_yield();
        if (lane->holder == suspender())
            collect(lane);
    }
}

static void free_samples(struct sample *sample) {
    for (struct sample *next; sample; sample = next) {
        next = sample->next;
        heap_free(sample, sizeof *sample);
    }
}

void timer_resume(const struct context *context, bool destroyed) {
    INTERN_EACH (struct lane, lane, lanes) {
        if (lane->key.context != context || lane->holder != suspender())
            continue;
        if (destroyed) {
            free_samples(lane->oldest);
            free_samples(lane->spare);
            free_samples(lane->last_placed);
            lane->oldest = lane->spare = lane->last_placed = NULL;
            lane->sample_count = 0;
            lane->age++;
        }
        let_go(lane);
    }
}
