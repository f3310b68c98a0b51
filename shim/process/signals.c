#include "process/signals.h"

#include "base/fatal_signals.h"
#include "process/endings.h"
#include "support/loader.h"
#include "support/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>
#include <unwind.h>

/* Kept across fork, as signal actions are. */
static atomic_bool watched[NSIG];
static struct sigaction programs_actions[NSIG]; /* wherever the kernel has one of ours */
static uintptr_t abort_address;
static atomic_bool interrupts_are_watched;

enum setter { BSD_SIGNAL, SYSV_SIGNAL, SIGSET, SETTER_COUNT };
static const char *const setter_names[SETTER_COUNT] = {"signal", "__sysv_signal", "sigset"};
static _Atomic(void *) next_sigaction, next_setters[SETTER_COUNT];

/* Now, because a lookup is not safe in a signal handler, or in a CUDA call. */
__attribute__((constructor)) static void find_next_functions(void) {
    abort_address = (uintptr_t)loader_find(RTLD_NEXT, "abort");
    loader_next(&next_sigaction, "sigaction");
    for (enum setter setter = 0; setter < SETTER_COUNT; setter++)
        loader_next(&next_setters[setter], setter_names[setter]);
}

BEFORE_SANITIZERS static int real_sigaction(int number, const struct sigaction *action,
                                            struct sigaction *old) {
    return ((__typeof__(sigaction) *)loader_next(&next_sigaction, "sigaction"))(number, action,
                                                                                old);
}

void signals_restore_default(int number) {
    real_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

static _Unwind_Reason_Code stop_at_abort(struct _Unwind_Context *frame, void *found) {
    *(bool *)found = _Unwind_GetRegionStart(frame) == abort_address;
    return *(bool *)found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static int install(int number, const struct sigaction *wanted);

static bool is_watched_interrupt(int number) {
    return interrupts_are_watched && (number == SIGINT || number == SIGTERM);
}

/* Stands before a handler after which the default action returns without any call that the shim
 * would see: the kernel restores it for a one-shot handler, and abort() does for any. Also
 * before a rank's handler of a request to end. */
static void around_programs_handler(int number, siginfo_t *details, void *context) {
    struct sigaction action = programs_actions[number];
    int saved_errno = errno;
    if (action.sa_flags & SA_RESETHAND)
        install(number, &(struct sigaction){.sa_handler = SIG_DFL});
    if (is_watched_interrupt(number))
        snapshots_note_interrupt(context);
    errno = saved_errno;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        return;
    action.sa_sigaction(number, details, context);
    bool aborting = false;
    if (number == SIGABRT)
        _Unwind_Backtrace(stop_at_abort, &aborting);
    if (aborting) /* it will raise the signal again, where the shim cannot catch it */
        report_now(&(struct ending){.how = ENDED_BY_SIGNAL,
                                    .signal = SIGABRT,
                                    .interruption = interruption_by(context, true)});
}

/* A handler that found this one by a raw system call may call it as its predecessor. */
static void instead_of_default(int number, siginfo_t *details, void *context) {
    struct sigaction current;
    if (real_sigaction(number, NULL, &current) == 0 && current.sa_sigaction == instead_of_default)
        report_fatal_signal(number, details, context);
}

static bool is_ours(const struct sigaction *action) {
    return action->sa_sigaction == instead_of_default ||
           action->sa_sigaction == around_programs_handler;
}

static int install(int number, const struct sigaction *wanted) {
    struct sigaction action = *wanted;
    /* A vfork child has actions of its own, but its parent's memory. */
    if (getpid() != process.pid)
        return real_sigaction(number, wanted, NULL);
    if (wanted->sa_handler == SIG_DFL) {
        /* Not deferred: the watchdog uses the same signal. The program's handlers stay out. */
        action.sa_sigaction = instead_of_default;
        action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
        sigfillset(&action.sa_mask);
        sigdelset(&action.sa_mask, number);
        sigdelset(&action.sa_mask, SIGSEGV);
        sigdelset(&action.sa_mask, SIGBUS);
    } else if (wanted->sa_handler != SIG_IGN &&
               (number == SIGABRT || is_watched_interrupt(number) ||
                (wanted->sa_flags & SA_RESETHAND))) {
        action.sa_sigaction = around_programs_handler;
        action.sa_flags |= SA_SIGINFO;
    }
    if (is_ours(&action) && !is_ours(wanted))
        programs_actions[number] = *wanted;
    return real_sigaction(number, &action, NULL);
}

static int read_programs_action(int number, struct sigaction *action) {
    int result = real_sigaction(number, NULL, action);
    if (result == 0 && is_ours(action))
        *action = programs_actions[number];
    return result;
}

static void take_over(int number) {
    struct sigaction action;
    if (read_programs_action(number, &action) == 0 && action.sa_handler != SIG_IGN)
        install(number, &action);
}

static bool comes_from_a_crash(int number) {
    return number == SIGABRT || signal_is_from_processor(number);
}

void signals_watch(void) {
    for (int number = 1; number < NSIG; number++) {
        /* The first process of a container ignores the others unless it handles them. */
        if (signal_is_fatal(number) && (getpid() != 1 || comes_from_a_crash(number))) {
            watched[number] = true;
            take_over(number);
        }
    }
}

void signals_watch_interrupts(void) {
    if (atomic_exchange(&interrupts_are_watched, true))
        return;
    for (int number = 1; number < NSIG; number++)
        if (is_watched_interrupt(number) && watched[number])
            take_over(number);
}

bool signals_claim(int number, void (*handler)(int)) {
    struct sigaction action;
    if (read_programs_action(number, &action) != 0 ||
        (action.sa_handler != SIG_DFL && action.sa_handler != handler))
        return false;
    return real_sigaction(number,
                          &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART},
                          NULL) == 0;
}

BEFORE_SANITIZERS static bool is_watched(int number) {
    return number > 0 && number < NSIG && LOAD(watched[number]);
}

EXPORTED BEFORE_SANITIZERS int sigaction(int sig, const struct sigaction *act,
                                         struct sigaction *oact) {
    struct sigaction before;
    if (!is_watched(sig))
        return real_sigaction(sig, act, oact);
    if (read_programs_action(sig, &before) != 0 || (act && install(sig, act) != 0))
        return -1;
    if (oact)
        *oact = before;
    return 0;
}

/* The C library chooses the flags, by the function's tradition and by siginterrupt(). */
static sighandler_t set_handler(enum setter setter, int number, sighandler_t handler) {
    __typeof__(signal) *next = loader_next(&next_setters[setter], setter_names[setter]);
    struct sigaction before;
    if (!is_watched(number) || read_programs_action(number, &before) != 0)
        return next(number, handler);
    sighandler_t old = next(number, handler);
    if (old != SIG_ERR)
        take_over(number);
    return is_ours(&(struct sigaction){.sa_handler = old}) ? before.sa_handler : old;
}

EXPORTED sighandler_t signal(int sig, sighandler_t handler) {
    return set_handler(BSD_SIGNAL, sig, handler);
}

EXPORTED sighandler_t bsd_signal(int, sighandler_t)
__THROW __attribute__((alias("signal")));

/* What signal() means in strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int sig, sighandler_t handler) {
    return set_handler(SYSV_SIGNAL, sig, handler);
}

EXPORTED sighandler_t sysv_signal(int, sighandler_t) __attribute__((alias("__sysv_signal")));

EXPORTED sighandler_t sigset(int sig, sighandler_t disp) {
    return set_handler(SIGSET, sig, disp);
}
