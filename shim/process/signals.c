#include "process/signals.h"

#include "base/fatal_signals.h"
#include "base/options.h"
#include "hangs/moment.h"
#include "observers/standstill.h"
#include "process/endings.h"
#include "process/signal_stack.h"
#include "races/protections.h"
#include "support/loader.h"
#include "support/process.h"

#include <errno.h>
#include <unistd.h>

/* Kept across fork, as signal actions are. */
static atomic_bool is_watching;
/* The program's actions, where the kernel has a handler of the shim's. The two kinds are apart: a
 * signal that came just before the default was set must still find the program's handler. */
static struct sigaction programs_handlers[NSIG], programs_defaults[NSIG];
static const struct sigaction default_action = {.sa_handler = SIG_DFL};

enum setter { BSD_SIGNAL, SYSV_SIGNAL, SIGSET, SETTER_COUNT };
static const char *const setter_names[SETTER_COUNT] = {"signal", "__sysv_signal", "sigset"};
static _Atomic(void *) next_sigaction, next_setters[SETTER_COUNT];

/* Looked up at start-up, since dlsym is not safe in a signal handler or a CUDA call. */
__attribute__((constructor)) static void find_next_functions(void) {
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
    real_sigaction(number, &default_action, NULL);
}

static int install(int number, const struct sigaction *wanted);

/* The first process of a container ignores a signal that it does not handle, unless it crashes. */
static bool default_is_fatal(int number) {
    return signal_is_fatal(number) &&
           (process.pid != 1 || number == SIGABRT || signal_is_from_processor(number));
}

static bool is_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool is_request_to_end(int number) {
    return number == SIGINT || number == SIGTERM;
}

/* Under check=1 the shim protects pages, and those faults are its own. */
static bool may_be_own_fault(int number) {
    return number == SIGSEGV && options.check;
}

/* The kernel restores the default action after a one-shot handler, and abort() after any. The shim
 * would see neither, so it wraps those handlers. It also wraps the handlers of a request to
 * end, and those that use the alternate stack. */
static bool needs_wrapping(int number, const struct sigaction *action) {
    return may_be_own_fault(number) || number == SIGABRT || is_request_to_end(number) ||
           action->sa_flags & SA_ONSTACK ||
           (action->sa_flags & SA_RESETHAND && default_is_fatal(number));
}

typedef void signal_handler(int number, siginfo_t *details, void *context);

APART static signal_handler *before_handler(int number, void *context) {
    signal_handler *handler = programs_handlers[number].sa_sigaction;
    int flags = programs_handlers[number].sa_flags, saved_errno = errno;
    if (flags & SA_ONSTACK)
        signal_stack_make_room(context);
    if (flags & SA_RESETHAND && default_is_fatal(number))
        install(number, &default_action);
    if (is_request_to_end(number) && is_traced_process()) {
        standstill_note_signal();
        snapshots_note_interrupt(context);
        moment_keep_if_stalled(context);
        if (number == SIGTERM)
            report_before_kill(context);
    }
    errno = saved_errno;
    return (void *)handler == SIG_IGN ? NULL : handler;
}

/* The work is in other functions, so that this frame takes little of the handler's stack. */
static void around_programs_handler(int number, siginfo_t *details, void *context) {
    if (may_be_own_fault(number) && protections_take_fault(details, context))
        return;
    signal_handler *handler = before_handler(number, context);
    if (handler)
        handler(number, details, context);
    if (number == SIGABRT)
        report_if_in_abort(context);
}

/* Does nothing if a handler of the program's, which found it by a raw system call, chains to it. */
static void instead_of_default(int number, siginfo_t *details, void *context) {
    struct sigaction current;
    if (may_be_own_fault(number) && protections_take_fault(details, context))
        return;
    if (real_sigaction(number, NULL, &current) == 0 && current.sa_sigaction == instead_of_default)
        report_fatal_signal(number, details, context);
}

static bool is_ours(const struct sigaction *action) {
    return action->sa_sigaction == instead_of_default ||
           action->sa_sigaction == around_programs_handler;
}

static struct sigaction *programs_action_behind(int number, const struct sigaction *ours) {
    return ours->sa_sigaction == instead_of_default ? &programs_defaults[number]
                                                    : &programs_handlers[number];
}

APART static int install(int number, const struct sigaction *wanted) {
    struct sigaction action = *wanted;
    /* A vfork child has actions of its own, but its parent's memory. */
    if (getpid() != process.pid)
        return real_sigaction(number, wanted, NULL);
    if (wanted->sa_handler == SIG_DFL && default_is_fatal(number)) {
        /* The mask keeps the program's handlers out, but lets the watchdog's signal in. */
        action.sa_sigaction = instead_of_default;
        action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
        sigfillset(&action.sa_mask);
        sigdelset(&action.sa_mask, number);
        sigdelset(&action.sa_mask, SIGSEGV);
        sigdelset(&action.sa_mask, SIGBUS);
    } else if (is_handler(wanted) && needs_wrapping(number, wanted)) {
        action.sa_sigaction = around_programs_handler;
        action.sa_flags |= SA_SIGINFO;
        if (may_be_own_fault(number)) /* before_handler() does the reset */
            action.sa_flags &= ~SA_RESETHAND;
    }
    if (may_be_own_fault(number))
        protections_note_handler(is_ours(&action) ? action.sa_sigaction : NULL);
    if (is_ours(&action) && !is_ours(wanted))
        *programs_action_behind(number, &action) = *wanted;
    return real_sigaction(number, &action, NULL);
}

static int read_programs_action(int number, struct sigaction *action) {
    int result = real_sigaction(number, NULL, action);
    if (result != 0 || !is_ours(action))
        return result;
    /* siginterrupt() changes this flag of the wrapper's without calling the shim. */
    int changed = action->sa_sigaction == around_programs_handler
                      ? (action->sa_flags ^ programs_handlers[number].sa_flags) & SA_RESTART
                      : 0;
    *action = *programs_action_behind(number, action);
    action->sa_flags ^= changed;
    return 0;
}

static void take_over(int number) {
    struct sigaction action;
    if (read_programs_action(number, &action) == 0 &&
        (is_handler(&action) ? needs_wrapping(number, &action)
                             : action.sa_handler == SIG_DFL && default_is_fatal(number)))
        install(number, &action);
}

void signals_watch(void) {
    is_watching = true;
    for (int number = 1; number < NSIG; number++)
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
    return number > 0 && number < NSIG && LOAD(is_watching);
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

/* The real function runs first, since its flags depend on which it is and on siginterrupt(). */
static sighandler_t set_handler(enum setter setter, int number, sighandler_t handler) {
    __typeof__(signal) *next = loader_next(&next_setters[setter], setter_names[setter]);
    struct sigaction before;
    if (!is_watched(number) || read_programs_action(number, &before) != 0)
        return next(number, handler);
    if (may_be_own_fault(number))
        protections_note_handler(NULL);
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
