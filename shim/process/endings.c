#include "process/endings.h"

#include "base/fatal_signals.h"
#include "base/options.h"
#include "failures/dump_file.h"
#include "hangs/moment.h"
#include "observers/standstill.h"
#include "process/signals.h"
#include "record/session.h"
#include "stack/modules.h"
#include "support/keep_errno.h"
#include "support/loader.h"
#include "support/own_stack.h"
#include "support/run.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

enum { WATCHDOG_SECONDS = 15, LAST_RESORT_SECONDS = 60 };

static uintptr_t abort_address;
static PER_PROCESS atomic_int fatal_signal; /* the first: the process must die of it */
static PER_PROCESS atomic_int terminated_by;
static PER_PROCESS atomic_int exiting_thread, decided_status;
static THREAD_LOCAL volatile sig_atomic_t reporting;
static THREAD_LOCAL volatile sig_atomic_t owes_death; /* a fatal signal waits for this report */

bool is_traced_process(void) {
    return session.state != SESSION_IDLE && getpid() == process.pid;
}

static void die_now(int number) {
    sigset_t only;
    signals_restore_default(number);
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
}

/* Without the shim the process would be dead by now: no other thread may choose its status. */
static void wait_for_death(void) {
    for (;;)
        pause();
}

/* The same holds during the report of an exit, when the libraries' objects are already destroyed
 * and their threads may crash. This thread may hold a lock that the exit needs, hence the limit. */
static void yield_to_exit(void) {
    int exiting = exiting_thread;
    if (!exiting || exiting == syscall(SYS_gettid) || reporting || locks_held)
        return;
    for (struct timespec left = {.tv_sec = LAST_RESORT_SECONDS}; nanosleep(&left, &left) != 0;)
        continue;
    syscall(SYS_exit_group, LOAD(decided_status));
}

static void decide_exit(int status) {
    int nobody = 0;
    if (!is_traced_process())
        return;
    if (atomic_compare_exchange_strong(&exiting_thread, &nobody, (int)syscall(SYS_gettid)))
        decided_status = status;
    yield_to_exit();
}

/* Returns the timer, or -1. Unlike libc's, the raw calls never allocate. */
static int start_timer(int number, int seconds) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    struct itimerspec once = {.it_value.tv_sec = seconds};
    int timer = -1;
    event.sigev_value.sival_ptr = &fatal_signal;
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
        syscall(SYS_timer_settime, timer, 0, &once, NULL);
    return timer;
}

static void stop_timer(int timer) {
    if (timer >= 0)
        syscall(SYS_timer_delete, timer);
}

/* A process that is due to die must do so, even if its report hangs where every signal is blocked.
 * The timer is deleted afterwards, since SIGKILL would cut a core dump short. */
static enum publication publish(const struct ending *ending) {
    int timer = ending->how == ENDING_SIGNAL ? start_timer(SIGKILL, LAST_RESORT_SECONDS) : -1;
    enum publication result = report_publish(ending);
    stop_timer(timer);
    return result;
}

enum publication report_now(const struct ending *ending) {
    if (!is_traced_process() || reporting)
        return NOT_PUBLISHED;
    if (fatal_signal)
        wait_for_death();
    reporting = true;
    enum publication result = publish(ending);
    if (owes_death)
        publish(&(struct ending){
            .how = ENDING_SIGNAL, .signal = fatal_signal, .terminated_by = terminated_by});
    reporting = false;
    if (owes_death)
        die_now(fatal_signal);
    if (fatal_signal)
        wait_for_death();
    return result;
}

void report_new_failure(const struct failure *error, const struct fault *fault) {
    if (options.on_error != ON_ERROR_CONTINUE &&
        report_now(&(struct ending){ENDING_RUNNING, .only_failure = error, .only_fault = fault}) ==
            PUBLISHED_FAILING &&
        options.on_error == ON_ERROR_ABORT)
        abort();
}

APART void report_before_kill(const void *context) {
    if ((options.json[0] || options.log[0] || run_folder()) && locks_held == 0 &&
        stalls_latest_start(stall_patience(false)))
        report_now(&(struct ending){.how = ENDING_RUNNING,
                                    .files_only = true,
                                    .interruption = interruption_by(context, false)});
}

/* Looked up at start-up, since dlsym is not safe in a signal handler. */
__attribute__((constructor)) static void find_abort_address(void) {
    abort_address = (uintptr_t)loader_find(RTLD_NEXT, "abort");
}

static _Unwind_Reason_Code stop_at_abort(struct _Unwind_Context *frame, void *found) {
    *(bool *)found = _Unwind_GetRegionStart(frame) == abort_address;
    return *(bool *)found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void find_abort(void *found) {
    _Unwind_Backtrace(stop_at_abort, found);
}

APART void report_if_in_abort(const void *context) {
    if (!is_traced_process())
        return;
    KEEP_ERRNO;
    yield_to_exit();
    bool aborting = false;
    int timer = start_timer(SIGKILL, LAST_RESORT_SECONDS); /* unwinding may wait for the loader */
    run_with_room(find_abort, &aborting);
    stop_timer(timer);
    if (aborting)
        report_now(&(struct ending){.how = ENDING_SIGNAL,
                                    .signal = SIGABRT,
                                    .interruption = interruption_by(context, true)});
}

static void forget_unless_ray(void *argument) {
    const void **caller = argument;
    const struct module *module = module_at((uintptr_t)*caller);
    if (!module || !module->path || !same_text(base_name(module->path), "_raylet.so"))
        *caller = NULL;
}

/* ray.kill() has Ray's own library call _Exit(1) in the actor. */
int dismissing_launcher(int status, const void *caller) {
    if (status != 1 || !is_traced_process() || locks_held)
        return 0;
    run_with_room(forget_unless_ray, (void *)&caller);
    return caller ? getppid() : 0;
}

int report_exit(struct ending ending) {
    if (dump_file_await() && (ending.status & 0xff) == 0)
        ending.status = 128 + SIGABRT;
    int status = ending.status;
    decide_exit(status);
    ending.status &= 0xff;
    bool fails_gate = report_now(&ending) == PUBLISHED_FAILING && options.exitcode != 0;
    return fails_gate && ending.status == 0 ? options.exitcode : status;
}

static bool is_crash(int number, const siginfo_t *details) {
    return signal_is_from_processor(number) && details->si_code > 0;
}

/* Unlike a SIGABRT from outside, abort() goes on to end the process if the handler returns. */
static bool is_abort(int number, const siginfo_t *details) {
    return number == SIGABRT && details->si_code == SI_TKILL && details->si_pid == process.pid;
}

/* A handler such as Python's faulthandler or Ray's prints the stack, and raises the crash again. */
static bool is_crash_raised_again(int number, const siginfo_t *details) {
    return signal_is_from_processor(number) && details->si_code == SI_TKILL &&
           details->si_pid == process.pid;
}

/* The signal comes when the handler returns, so that a core dump shows the program's own frame. */
static void deliver_again(int number, siginfo_t *details, ucontext_t *context) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    signals_restore_default(number);
    sigdelset(&context->uc_sigmask, number);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, details) != 0)
        raise(number);
}

static void note_sender(void *details) {
    pid_t sender = ((siginfo_t *)details)->si_pid;
    terminated_by = is_worker_of(sender) ? sender : 0;
}

void report_fatal_signal(int number, siginfo_t *details, void *context) {
    if (!is_traced_process()) {
        deliver_again(number, details, context);
        return;
    }
    int saved_errno = errno, none = 0;
    bool cannot_resume = is_crash(number, details) || is_abort(number, details);
    if (cannot_resume || is_crash_raised_again(number, details))
        yield_to_exit();
    bool first = atomic_compare_exchange_strong(&fatal_signal, &none, number);
    bool timed_out = details->si_code == SI_TIMER && details->si_value.sival_ptr == &fatal_signal;
    if (timed_out || (reporting && cannot_resume))
        die_now(fatal_signal);
    if (first)
        start_timer(number, WATCHDOG_SECONDS); /* repeats the signal if the report hangs */
    if (first && !cannot_resume)
        standstill_note_signal();
    if (first && number == SIGTERM && details->si_code == SI_USER)
        run_with_room(note_sender, details);

    if (reporting) {
        owes_death |= first;
    } else if (first) {
        reporting = true;
        publish(&(struct ending){
            .how = ENDING_SIGNAL,
            .signal = number,
            .terminated_by = terminated_by,
            .interruption =
                interruption_by(context, cannot_resume || is_crash_raised_again(number, details)),
            .crash_address = is_crash(number, details) ? (uintptr_t)details->si_addr : 0});
        deliver_again(number, details, context);
    } else if (cannot_resume) {
        wait_for_death();
    }
    errno = saved_errno;
}
