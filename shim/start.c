#include "start.h"

#include "base/clock.h"
#include "base/options.h"
#include "collect/suppressions.h"
#include "failures/outcome.h"
#include "gpu/nvtx.h"
#include "gpu/timer.h"
#include "observers/timeline.h"
#include "process/endings.h"
#include "process/signals.h"
#include "process/snapshots.h"
#include "support/console.h"
#include "support/process.h"
#include "table/hooks.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

int __cxa_atexit(void (*handler)(void *), void *argument, void *module);

static const char *initial_options;
static int pauses;
static PER_PROCESS pthread_mutex_t beginning;

static void after_fork_in_child(void) {
    process_forget(session.state != SESSION_IDLE);
    thread_forget();
    console_release();
}

static void start_process(void) {
    process_start();
    console_identify();
}

static void read_options(struct arena *arena) {
    static bool already_read; /* a forked child keeps its parent's */
    static const char no_memory[] = "cudatrace: out of memory, so the options were not read.\n";
    if (already_read)
        return;
    already_read = true;
    if (setjmp(arena->out_of_memory)) {
        console_write(no_memory, strlen(no_memory));
        return;
    }
    const char *source = process_variable("CUDATRACE_OPTIONS");
    source = source ? source : initial_options;
    struct text said = {.arena = arena};
    options_parse(&options, source ? source : "", &said);
    if (options.help)
        options_help(&said);
    console_write(said.data, said.length);
}

static void update_state(void) {
    session.was_paused |= pauses > 0;
    session.state = pauses > 0 ? SESSION_PAUSED : SESSION_RECORDING;
}

static void begin_session(void) {
    struct arena arena = {0};
    start_process();
    process_find_run();
    console_hold();
    read_options(&arena);
    arena_release(&arena);
    nvtx_start();
    session.start_ns = clock_ns();
    suppressions_load();
    timeline_start();
    update_state();
    if (options.signals)
        signals_watch();
    snapshots_start();
}

/* A forked child runs its parent's destructors and exit handlers. */
static bool may_be_inherited_teardown(enum family family) {
    return process.forked_from_cuda &&
           (session.exiting || family == FAMILY_FREE || family == FAMILY_RELEASE ||
            family == FAMILY_SYNCHRONIZE || family_is_trivial(family));
}

void lifecycle_note_call(const struct function *function) {
    if (function->family == FAMILY_LOOKUP || may_be_inherited_teardown(function->family))
        return;
    pthread_mutex_lock(&beginning);
    if (session.state == SESSION_IDLE)
        begin_session();
    pthread_mutex_unlock(&beginning);
}

void lifecycle_change_pauses(int change) {
    pthread_mutex_lock(&beginning);
    pauses = pauses + change > 0 ? pauses + change : 0;
    if (session.state != SESSION_IDLE)
        update_state();
    pthread_mutex_unlock(&beginning);
}

static void before_cuda_exits(void *unused) {
    (void)unused;
    if (atomic_exchange(&session.exiting, true) || getpid() != process.pid)
        return;
    /* A signal handler called exit, above a frame that may hold our locks or the driver's. */
    if (this_thread && this_thread->call)
        return;
    int saved_errno = errno;
    INTERN_EACH (struct context, context, contexts_first()) {
        if (!context_is_alive(context))
            continue;
        timer_suspend(context);
        timer_resume(context, false);
        outcome_check_context(context);
    }
    errno = saved_errno;
}

/* Handlers run newest first, and each runtime in the process registers its own. */
void lifecycle_watch_exit(void) {
    enum { MOST_HANDLERS = 256 };
    static atomic_int registered;
    if (registered < MOST_HANDLERS && !session.exiting) {
        registered++;
        __cxa_atexit(before_cuda_exits, NULL, NULL);
    }
}

/* Registered before main's start-up code registers the destructors, so it runs after them all. */
static void after_everything(int status, void *unused) {
    (void)unused;
    int gated = report_exit((struct ending){.how = ENDED_BY_EXIT, .status = status});
    if (gated != status)
        exit(gated); /* glibc goes on with the remaining handlers, and flushes the streams */
}

static void after_quick_exit(void) {
    report_now(&(struct ending){.how = ENDED_BY_IMMEDIATE_EXIT, .status = -1});
}

__attribute__((constructor)) static void start_shim(void) {
    int saved_errno = errno;
    start_process();
    initial_options = process_variable("CUDATRACE_OPTIONS");
    pthread_atfork(process_find_run, NULL, after_fork_in_child);
    on_exit(after_everything, NULL);
    at_quick_exit(after_quick_exit);
    static_runtimes_patch();
    errno = saved_errno;
}
