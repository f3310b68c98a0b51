#include "gpu/polling.h"

#include "base/heap.h"
#include "gpu/capture.h"
#include "gpu/driver.h"
#include "record/session.h"
#include "support/own_thread.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How much longer a polled reading is than its work; see docs/performance.md. */
static const int64_t BUSY_STREAM_BIAS = 1700, IDLE_STREAM_BIAS = 5500;
/* The calling thread looks for about as long as it takes another to wake up. */
static const int64_t CALLERS_PATIENCE = 40 * MICROSECOND;
static const int64_t SHORTEST_NAP = 10 * MICROSECOND, SHORTEST_NAP_WHILE_QUEUED = 50 * MICROSECOND;
static const int64_t LONGEST_NAP = 10 * MILLISECOND, IDLE_LIFE = SECOND;
static const int64_t SMALLEST_DOUBT = 2 * MICROSECOND;
enum { LOOKS_PER_READING = 32, LARGEST_SHARE_IN_DOUBT = 4 };

/* An event passed between two looks. `by_ns` is 0 until it has been seen. */
struct passing {
    int64_t after_ns, by_ns;
};

struct watch {
    struct reading reading;
    bool stream_was_idle;
    struct passing began, ended;
    int64_t bias_ns;
};

static PER_PROCESS struct {
    struct lock looking; /* guards `unread`, and is held while the driver is asked */
    struct backlogs unread;
    _Atomic(struct reading *) handed_over; /* newest first */
    atomic_int watch_count;                /* in both */
    struct lock spares;                    /* guards each context's spare watches */
    atomic_bool thread_runs;
    atomic_int hand_overs; /* the thread sleeps on this word */
} polling;

static void put_spare(struct reading *reading) {
    lock_take(&polling.spares);
    reading->next = reading->call.context->spare_watches;
    reading->call.context->spare_watches = reading;
    lock_release(&polling.spares);
}

static struct watch *take_spare(struct context *context) {
    lock_take(&polling.spares);
    struct reading *spare = context->spare_watches;
    context->spare_watches = spare ? spare->next : NULL;
    lock_release(&polling.spares);
    return spare ? (struct watch *)spare : heap_alloc(sizeof(struct watch));
}

static CUresult look_at(CUevent event, struct passing *passing) {
    int64_t before_ns = clock_ns();
    CUresult status = passing->by_ns ? CUDA_SUCCESS : DRIVER_CALL(cuEventQuery, event);
    if (status == CUDA_ERROR_NOT_READY)
        passing->after_ns = before_ns;
    else if (!passing->by_ns)
        passing->by_ns = clock_ns();
    return status;
}

static int64_t half_width(struct passing passing) {
    return (passing.by_ns - passing.after_ns) / 2;
}

/* The doubt is weighed against the work's usual length too. If it were not, only the longer calls
 * of a kernel that varies would count. */
static void record(const struct watch *watch) {
    const struct timed_call *call = &watch->reading.call;
    int64_t start_ns = watch->began.by_ns - half_width(watch->began) + watch->bias_ns;
    int64_t gpu_ns = MAX(watch->ended.by_ns - half_width(watch->ended) - start_ns, SHORTEST_WORK);
    int64_t allowed_ns = MAX(gpu_ns, LOAD(call->work->recent_ns)) / LARGEST_SHARE_IN_DOUBT;
    if (half_width(watch->began) + half_width(watch->ended) > MAX(allowed_ns, SMALLEST_DOUBT))
        return;
    work_add_reading(call->work, gpu_ns, call->one_in, call->beside_others);
    if (call->on_placed)
        reading_place(call, start_ns, gpu_ns);
}

/* Returns whether the watch is over, with a reading or without. */
static bool look(struct watch *watch) {
    CUresult status = look_at(watch->reading.start, &watch->began);
    watch->ended.after_ns = MAX(watch->ended.after_ns, watch->began.after_ns);
    if (status == CUDA_SUCCESS)
        status = look_at(watch->reading.end, &watch->ended);
    if (status == CUDA_SUCCESS)
        record(watch);
    return status != CUDA_ERROR_NOT_READY;
}

static int64_t nap_for(const struct watch *watch) {
    int64_t expected_ns = LOAD(watch->reading.call.work->recent_ns);
    int64_t waited_ns = clock_ns() - watch->began.by_ns;
    if (!watch->began.by_ns)
        return MAX(expected_ns / LOOKS_PER_READING, SHORTEST_NAP_WHILE_QUEUED);
    return MAX(expected_ns, waited_ns) / LOOKS_PER_READING;
}

struct round {
    int64_t nap_ns; /* until the next */
    /* The watch that was taken last. The next on its stream cannot have begun before that ended. */
    const struct reading *follower;
    int64_t follower_after_ns;
};

static bool take_if_over(struct reading *reading, void *argument) {
    struct round *round = argument;
    struct watch *watch = (struct watch *)reading;
    if (reading == round->follower && !watch->began.by_ns)
        watch->began.after_ns = MAX(watch->began.after_ns, round->follower_after_ns);
    if (reading->call.context->suspensions > 0) {
        round->nap_ns = MIN(round->nap_ns, MILLISECOND);
        return false;
    }
    if (!reading_has_lost_its_events(reading) && !look(watch)) {
        round->nap_ns = MIN(round->nap_ns, nap_for(watch));
        return false;
    }
    round->follower = reading->next;
    round->follower_after_ns = watch->ended.after_ns;
    polling.watch_count--;
    put_spare(reading);
    return true;
}

static void take_handed_over(void) {
    struct reading *oldest = NULL, *next;
    for (struct reading *at = atomic_exchange(&polling.handed_over, NULL); at; at = next) {
        next = at->next;
        at->next = oldest;
        oldest = at;
    }
    for (; oldest; oldest = next) {
        next = oldest->next;
        if (!backlogs_add(&polling.unread, oldest)) {
            polling.watch_count--;
            put_spare(oldest);
        }
    }
}

/* The caller holds `looking`, in relaxed capture mode. Returns how soon to look again. */
static int64_t look_at_all(void) {
    struct round round = {.nap_ns = LONGEST_NAP};
    take_handed_over();
    backlogs_drain(&polling.unread, take_if_over, &round);
    return round.nap_ns;
}

/* Ends early at a hand-over. Returns whether there was one. */
static bool nap(int hand_overs, int64_t ns) {
    syscall(SYS_futex, &polling.hand_overs, FUTEX_WAIT_PRIVATE, hand_overs,
            &(struct timespec){ns / SECOND, ns % SECOND}, NULL, 0);
    return polling.hand_overs != hand_overs;
}

/* Returns false once there is no more need for the thread. */
static bool keep_looking(bool may_spin) {
    int hand_overs = polling.hand_overs;
    if (polling.watch_count == 0)
        return nap(hand_overs, IDLE_LIFE);
    lock_take(&polling.looking);
    /* CUDA's own exit handlers run next. */
    bool is_over = session.exiting;
    int64_t nap_ns = is_over ? 0 : look_at_all();
    lock_release(&polling.looking);
    if (nap_ns < SHORTEST_NAP && may_spin)
        sched_yield();
    else
        nap(hand_overs, MAX(nap_ns, SHORTEST_NAP));
    return !is_over && (nap_ns < LONGEST_NAP || !own_threads_are_alone());
}

static void *run_thread(void *unused) {
    cpu_set_t processors;
    bool may_spin =
        sched_getaffinity(0, sizeof processors, &processors) != 0 || CPU_COUNT(&processors) > 1;
    prctl(PR_SET_NAME, "cudatrace-poll");
    prctl(PR_SET_TIMERSLACK, MICROSECOND);
    lock_take(&polling.looking);
    if (!session.exiting)
        capture_relax();
    lock_release(&polling.looking);
    while (keep_looking(may_spin)) {
    }
    polling.thread_runs = false;
    return unused;
}

static void start_thread(void) {
    if (!polling.thread_runs && !session.exiting && !atomic_exchange(&polling.thread_runs, true) &&
        !own_thread_start(run_thread))
        polling.thread_runs = false;
}

static bool record_start(struct watch *watch, CUstream stream) {
    if (!reading_make_events(&watch->reading, CU_EVENT_DISABLE_TIMING) || !capture_forbid(stream))
        return false;
    watch->stream_was_idle = DRIVER_OK(cuStreamQuery, stream);
    watch->began = watch->ended = (struct passing){.after_ns = clock_ns()};
    bool recorded =
        watch->stream_was_idle || DRIVER_OK(cuEventRecord, watch->reading.start, stream);
    capture_permit();
    return recorded;
}

struct watch *polling_start(const struct timed_call *call) {
    struct watch *watch = take_spare(call->context);
    if (!watch)
        return NULL;
    watch->reading.call = *call;
    start_thread();
    CUstreamCaptureMode mode = capture_relax();
    bool started = record_start(watch, call->stream);
    capture_restore(mode);
    if (!started)
        put_spare(&watch->reading);
    return started ? watch : NULL;
}

/* On an idle stream the work begins as the call returns, unless the call itself did it. */
static bool record_end(struct watch *watch) {
    const struct timed_call *call = &watch->reading.call;
    int64_t called_ns = watch->began.after_ns, now_ns = clock_ns();
    bool worked_during_call = call->may_block && now_ns - called_ns > QUICK_CALL;
    watch->bias_ns = watch->stream_was_idle ? IDLE_STREAM_BIAS : BUSY_STREAM_BIAS;
    if (watch->stream_was_idle) {
        watch->began.after_ns = watch->began.by_ns = worked_during_call ? called_ns : now_ns;
        watch->ended.after_ns = now_ns;
    }
    if (reading_has_lost_its_events(&watch->reading) || !capture_forbid_again(call->stream))
        return false;
    bool recorded = DRIVER_OK(cuEventRecord, watch->reading.end, call->stream);
    capture_permit();
    return recorded;
}

static bool ends_at_once(struct watch *watch) {
    if (!watch->stream_was_idle || LOAD(watch->reading.call.work->recent_ns) > CALLERS_PATIENCE)
        return false;
    /* A count too, since a program may stop the clock. */
    enum { MOST_LOOKS = 1000 };
    int64_t deadline = clock_ns() + CALLERS_PATIENCE;
    CUstreamCaptureMode mode = capture_relax();
    bool is_over = look(watch);
    for (int i = 0; !is_over && i < MOST_LOOKS && watch->ended.after_ns < deadline; i++)
        is_over = look(watch);
    capture_restore(mode);
    return is_over;
}

void polling_stop(struct watch *watch, bool call_succeeded) {
    struct reading *reading = &watch->reading;
    if (!call_succeeded || !record_end(watch) || ends_at_once(watch)) {
        put_spare(reading);
        return;
    }
    polling.watch_count++;
    reading->next = polling.handed_over;
    while (!atomic_compare_exchange_weak(&polling.handed_over, &reading->next, reading)) {
    }
    polling.hand_overs++;
    syscall(SYS_futex, &polling.hand_overs, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    start_thread();
}

static void look_and_release(void) {
    if (polling.watch_count > 0) {
        CUstreamCaptureMode mode = capture_relax();
        look_at_all();
        capture_restore(mode);
    }
    lock_release(&polling.looking);
}

void polling_collect(void) {
    if (polling.watch_count > 0 && lock_within(&polling.looking, 0))
        look_and_release();
}

void polling_find_running(running_listener *listener) {
    if (!lock_within(&polling.looking, 10 * MILLISECOND))
        return;
    for (const struct backlog *backlog = polling.unread.first; backlog; backlog = backlog->next)
        if (((const struct watch *)backlog->oldest)->began.by_ns)
            listener(&backlog->oldest->call);
    lock_release(&polling.looking);
}

CUresult polling_ask(const struct context *context, unsigned age, CUevent event) {
    CUresult status = CUDA_ERROR_CONTEXT_IS_DESTROYED;
    lock_take(&polling.looking);
    if (!session.exiting && context->suspensions == 0 && context->age == age) {
        CUstreamCaptureMode mode = capture_relax();
        status = DRIVER_CALL(cuEventQuery, event);
        capture_restore(mode);
    }
    lock_release(&polling.looking);
    return status;
}

void polling_suspend(struct context *context) {
    if (lock_within(&polling.looking, SECOND))
        look_and_release();
    context->suspensions++;
    /* A look that began before that is over once the lock has been free. */
    if (lock_within(&polling.looking, SECOND))
        lock_release(&polling.looking);
}

void polling_resume(struct context *context) {
    context->suspensions--;
}
