/* What the shim does when the process forks or exits in the ordinary ways. */
#include "failures/dump_file.h"
#include "failures/outcome.h"
#include "process/endings.h"
#include "races/protections.h"
#include "support/peek.h"
#include "support/process.h"
#include "timing/timing.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

int __cxa_atexit(void (*handler)(void *), void *argument, void *module);

static void after_fork_in_child(void) {
    bool parent_used_cuda = session.state != SESSION_IDLE;
    protections_lift_inherited();
    peek_forget();
    process_forget(parent_used_cuda);
    if (parent_used_cuda)
        hooks_close();
    if (!thread_is_in_call()) /* a call that a forking signal handler interrupted may go on */
        thread_forget();
}

static void before_cuda_exits(void *unused) {
    (void)unused;
    if (atomic_exchange(&session.exiting, true) || getpid() != process.pid)
        return;
    /* A signal handler called exit(), and the call that it interrupted may hold a lock. */
    if (thread_is_in_call())
        return;
    dump_file_await();
    int saved_errno = errno;
    INTERN_EACH (struct context, context, context_table) {
        if (!context_is_alive(context))
            continue;
        timing_suspend(context);
        timing_resume(context, false);
        outcome_check_context(context);
    }
    errno = saved_errno;
}

/* Registered again for each context: it must run before any runtime's handler, so be newer. */
void exits_watch_cuda(void) {
    enum { MOST_HANDLERS = 256 };
    static atomic_int registered;
    if (registered < MOST_HANDLERS && !session.exiting) {
        registered++;
        __cxa_atexit(before_cuda_exits, NULL, NULL);
    }
}

/* Registered before main's start-up code registers the destructors, so it runs after them all. */
static void after_everything(int status, void *unused) {
    static THREAD_LOCAL bool has_run;
    if (has_run)
        return;
    has_run = true;
    /* Another thread's exit() would otherwise find no handler, and cut the report short. */
    if (is_traced_process())
        on_exit(after_everything, unused);
    int gated = report_exit((struct ending){.how = ENDING_EXIT, .status = status});
    if (gated != status)
        exit(gated); /* glibc goes on with the remaining handlers, and flushes the streams */
}

/* glibc passes the status to these handlers too. */
static void after_quick_exit(void *unused, int status) {
    (void)unused;
    int gated = report_exit((struct ending){.how = ENDING_IMMEDIATE_EXIT, .status = status});
    if (gated != status)
        _exit(gated);
}

void exits_watch(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
    on_exit(after_everything, NULL);
    at_quick_exit((void (*)(void))after_quick_exit);
}
