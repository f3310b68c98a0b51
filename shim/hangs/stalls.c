#include "hangs/stalls.h"

#include "base/environment.h"
#include "base/options.h"
#include "observers/callbacks.h"
#include "observers/collectives.h"
#include "observers/observers.h"
#include "record/work.h"
#include "streams/suspects.h"

#include <sys/param.h>

/* About as many launches fit in a stream before the next one blocks. */
enum { QUEUE_LENGTH = 1024, MARGIN = 2 };

int64_t stall_patience(bool is_routine) {
    int64_t chosen_ns = options.stall ? options.stall * MILLISECOND : 60 * SECOND;
    return is_routine ? chosen_ns : MIN(chosen_ns, SECOND);
}

static bool is_nccls(const char *kernel) {
    return strstr(kernel, "nccl") != NULL;
}

/* The longest recent reading of the kernel. NCCL's kernels get 0: their readings include waits for
 * other ranks, and predict nothing. */
static int64_t usual_length(const struct burst *burst) {
    int64_t longest_ns = 0;
    INTERN_EACH (const struct work, work, work_table)
        if (work->key.subject == burst->subject)
            longest_ns = MAX(longest_ns, LOAD(work->recent_ns));
    return burst->kernel && is_nccls(burst->kernel) ? 0 : longest_ns;
}

/* When the stream's launches should have finished, going by earlier readings. Launches that the
 * ring no longer holds are assumed to take the mean of the rest. */
static int64_t expected_end_of(const struct stream_history *history) {
    uint64_t finished = history_finished_launches(history);
    int64_t unfinished = (int64_t)(history->given[LAUNCHES] - finished), listed = 0, listed_ns = 0;
    int64_t end_ns = history->progress_ns;
    for (size_t age = unfinished_bursts(history, finished); age-- > 0;) {
        const struct burst *burst = history_burst(history, age);
        int64_t count = MIN(unfinished_in(burst, finished), QUEUE_LENGTH);
        int64_t length_ns = MARGIN * count * usual_length(burst);
        end_ns = MAX(end_ns, burst->time_ns) + length_ns;
        listed += count;
        listed_ns += length_ns;
    }
    return end_ns + MAX(MIN(unfinished, QUEUE_LENGTH) - listed, 0) * (listed_ns / MAX(listed, 1));
}

/* A stream that has lately finished a launch is moving, even if the next has no reading yet. */
static bool is_overdue(int64_t patience_ns) {
    INTERN_EACH (const struct stream_history, history, history_table)
        if (history_has_unfinished(history, LAUNCHES) &&
            clock_ns() < MAX(expected_end_of(history), history->progress_ns + patience_ns))
            return false;
    return true;
}

static bool has_full_queue(void) {
    INTERN_EACH (const struct stream_history, history, history_table)
        if (history->given[LAUNCHES] - history_finished_launches(history) >= QUEUE_LENGTH / 2)
            return true;
    return false;
}

static bool waits_for_gpu(const struct function *call) {
    return call->family == FAMILY_SYNCHRONIZE || call->family == FAMILY_COPY ||
           call->family == FAMILY_FREE || (call->family == FAMILY_LAUNCH && has_full_queue());
}

static bool has_unfinished_launch(void) {
    INTERN_EACH (const struct stream_history, history, history_table)
        if (history_has_unfinished(history, LAUNCHES))
            return true;
    return false;
}

/* Whether the kernel that the thread is launching has never been launched. */
static bool is_first_launch(const struct thread *thread) {
    const struct tally *tally = ((const struct observers *)thread)->work.last;
    const struct work *own = tally ? LOAD(tally->work) : NULL;
    if (!own || own->key.type != WORK_KERNEL)
        return false;
    INTERN_EACH (const struct work, work, work_table)
        if (work->key.subject == own->key.subject && (work->first_stack || LOAD(work->calls)))
            return false;
    return true;
}

static bool has_setting(const char *name, const char *value) {
    return same_text(process_variable(name), value);
}

static bool launches_kernel(const struct function *call) {
    return call->family == FAMILY_LAUNCH && !strstr(call->symbol, "Graph") &&
           !strstr(call->symbol, "HostFunc");
}

/* The driver loads a kernel's code at its first use, and first waits for the context's work. A
 * runtime may ask for the code before it calls the driver's launch. */
static bool waits_to_load(const struct thread *thread, const struct function *inner) {
    static const char *const loaders[] = {"cuLibraryGetModule", "cuKernelGetFunction",
                                          "cuModuleGetFunction", "cuFuncLoad"};
    bool is_in_driver = launches_kernel(inner) && inner->api == API_DRIVER;
    bool loads =
        is_in_driver ? is_first_launch(thread) : launches_kernel(LOAD(thread->outermost.function));
    for (size_t i = 0; i < LENGTH(loaders); i++)
        loads |= same_text(inner->symbol, loaders[i]);
    return loads && has_unfinished_launch() && !has_full_queue() &&
           !has_setting("CUDA_MODULE_LOADING", "EAGER") &&
           !has_setting("CUDA_LAUNCH_BLOCKING", "1");
}

static bool has_lasted(int64_t since_ns, int64_t patience_ns) {
    return since_ns && clock_ns() - since_ns >= patience_ns;
}

typedef void stall_visitor(struct stall stall, void *context);

/* Visits either the threads that wait to load code, or the others. */
static void visit_threads(int64_t patience_ns, bool loading, stall_visitor *visit, void *context) {
    THREAD_EACH (thread) {
        struct call_under_way under_way = thread_call(thread);
        int64_t start_ns = under_way.start_ns;
        const struct function *call = under_way.function;
        if (!has_lasted(start_ns, patience_ns))
            continue;
        const struct function *inner = thread->outermost.innermost;
        inner = inner ? inner : call;
        if (waits_to_load(thread, inner) != loading)
            continue;
        if (loading) {
            visit((struct stall){STALL_LAZY_LOADING, start_ns, LOAD(thread->id), .call = call},
                  context);
            continue;
        }
        /* A library's call may wait inside, as one that returns a result to the host does. */
        bool is_wait = waits_for_gpu(call) || (call->api != API_NCCL && waits_for_gpu(inner));
        /* A call that does not wait for the GPU gets more time, since it may be compiling code. */
        if (is_wait ? is_overdue(patience_ns) : has_lasted(start_ns, stall_patience(true)))
            visit((struct stall){is_wait ? STALL_KERNEL : STALL_CALL, start_ns, LOAD(thread->id),
                                 .call = call},
                  context);
    }
}

static void visit_collectives(int64_t patience_ns, stall_visitor *visit, void *context) {
    INTERN_EACH (struct communicator, communicator, communicator_table) {
        int64_t since_ns = collectives_stuck_since(communicator, patience_ns);
        if (!since_ns || !is_overdue(patience_ns) ||
            !lock_within(&communicator->lock, 10 * MILLISECOND))
            continue;
        struct stall stall = {STALL_COLLECTIVE, since_ns, .thread = communicator->state.thread};
        bool is_live = communicator->state.life == COMMUNICATOR_LIVE;
        lock_release(&communicator->lock);
        if (is_live)
            visit(stall, context);
    }
}

static void visit_all(int64_t patience_ns, stall_visitor *visit, void *context) {
    bool is_in_callback = false;
    INTERN_EACH (const struct callback, callback, callback_table) {
        int64_t start_ns = callback->start_ns;
        is_in_callback |= start_ns != 0;
        if (has_lasted(start_ns, patience_ns))
            visit((struct stall){STALL_CALLBACK, start_ns, callback->thread,
                                 .stack = callback->key.stack},
                  context);
    }
    /* A running host function shows that the kernels before it have ended. */
    if (is_in_callback)
        return;
    visit_threads(patience_ns, true, visit, context);
    visit_threads(patience_ns, false, visit, context);
    visit_collectives(patience_ns, visit, context);
}

static void keep_latest(struct stall stall, void *latest_ns) {
    *(int64_t *)latest_ns = MAX(*(int64_t *)latest_ns, stall.since_ns);
}

int64_t stalls_latest_start(int64_t patience_ns) {
    int64_t latest_ns = 0;
    visit_all(patience_ns, keep_latest, &latest_ns);
    return latest_ns;
}

static void add_suspects(struct arena *arena, struct stall *stall) {
    INTERN_EACH (const struct stream_history, history, history_table) {
        uint64_t finished = history_finished_launches(history);
        bool is_exact = has_exact_counter(history);
        for (size_t age = unfinished_bursts(history, finished); age-- > 0;) {
            const struct burst *burst = history_burst(history, age);
            const void *key[] = {burst->kernel, burst->stack, history};
            struct suspect *suspect =
                LIST_AT(arena, stall->suspects, (const void *)key, sizeof key);
            *suspect =
                (struct suspect){key[0], key[1], history,
                                 is_exact ? 1 : suspect->count + unfinished_in(burst, finished)};
            if (is_exact)
                break;
        }
    }
}

struct search {
    struct arena *arena;
    stall_list found;
};

static void keep_longest(struct stall stall, void *context) {
    struct search *search = context;
    uintptr_t key[] = {stall.cause, (uintptr_t)stall.stack};
    struct stall *known = LIST_AT(search->arena, search->found, key, sizeof key);
    if (!known->since_ns || stall.since_ns < known->since_ns)
        *known = stall;
}

stall_list stalls_find(struct arena *arena, int64_t patience_ns) {
    struct search search = {.arena = arena};
    stall_list kept = {0};
    visit_all(patience_ns, keep_longest, &search);
    LIST_EACH (stall, search.found) {
        /* visit_all() finds the most specific stall first. */
        if (kept.count > 0 && stall->cause != STALL_CALLBACK)
            break;
        if (stall->cause != STALL_CALLBACK && stall->cause != STALL_CALL)
            add_suspects(arena, stall);
        if (stall->cause == STALL_KERNEL && stall->suspects.count == 0)
            stall->cause = STALL_CALL;
        if (stall->cause != STALL_CALL || has_lasted(stall->since_ns, stall_patience(true)))
            *LIST_ADD(arena, kept) = *stall;
    }
    return kept;
}
