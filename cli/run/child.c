/* Running the user's command as if nothing stood between it and the shell. */
#include "base/clock.h"
#include "base/fatal_signals.h"
#include "run/run.h"
#include "run/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, SIGNAL_BASE = 128 };
enum { MOST_HELD = 256, CHECK_MS = 10 };
static const int64_t HOLD_NS = 100 * MILLISECOND;

struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
    pid_t parent;
};

static sigset_t awaited_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    for (int number = 1; number < NSIG; number++)
        if (signal_is_fatal(number) || number == SIGCHLD || number == SIGWINCH || number == SIGURG)
            sigaddset(&set, number);
    return set;
}

static _Noreturn void become_command(char *const *words, const char *preload,
                                     const struct inheritance *inherited, int channel) {
    char start;
    /* SIGKILL cannot be passed on, so the kernel must kill the command if cudatrace dies. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != inherited->parent || read(channel, &start, 1) != 1)
        _exit(CANNOT_EXECUTE);
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    if (!preload || setenv("LD_PRELOAD", preload, 1) == 0)
        execvp(words[0], words);
    int error = errno;
    _exit(write(channel, &error, sizeof error) < 0 ? CANNOT_EXECUTE : NOT_FOUND);
}

/* Whether the signal's own details show that the command got it too. The terminal signals the whole
 * group, except for a hang-up, which only the session's leader gets. */
static bool child_has_it_already(const siginfo_t *info, pid_t child) {
    if (info->si_code != SI_KERNEL)
        return info->si_pid == child;
    if (info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid()))
        return false;
    return getpgid(child) == getpgrp();
}

/* A second Ctrl-C means "abort" to many programs, so a signal that the command got from its sender
 * is not passed on. A supervisor signals processes one by one, and timeout signals its child
 * before its group. So each signal is held briefly, to see whether the witness gets it too. */
struct relay {
    pid_t child;
    struct witness witness;
    int64_t witnessed_ns[NSIG];
    struct held_signal {
        int number;
        int64_t time_ns;
    } held[MOST_HELD]; /* oldest first */
    size_t count;
};

static bool oldest_is_due(const struct relay *relay, int64_t now_ns) {
    return relay->count && now_ns - relay->held[0].time_ns >= HOLD_NS;
}

static void release_oldest(struct relay *relay) {
    struct held_signal oldest = relay->held[0];
    int64_t witnessed_ns = relay->witnessed_ns[oldest.number];
    if (!witnessed_ns || witnessed_ns < oldest.time_ns - HOLD_NS)
        kill(relay->child, oldest.number);
    memmove(relay->held, relay->held + 1, --relay->count * sizeof *relay->held);
}

static void relay_signals(struct relay *relay, const sigset_t *awaited) {
    int64_t now_ns = clock_ns();
    siginfo_t info;
    sigset_t news = witness_news(&relay->witness, oldest_is_due(relay, now_ns));
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&news, number) == 1)
            relay->witnessed_ns[number] = clock_ns();
    while (oldest_is_due(relay, now_ns))
        release_oldest(relay);
    while (sigtimedwait(awaited, &info, &(struct timespec){0, 0}) > 0) {
        if (info.si_signo == SIGCHLD || child_has_it_already(&info, relay->child))
            continue;
        if (relay->count == MOST_HELD)
            release_oldest(relay);
        relay->held[relay->count++] = (struct held_signal){info.si_signo, now_ns};
    }
}

static struct outcome wait_for(struct relay *relay, const sigset_t *awaited) {
    int status = 0, signals = signalfd(-1, awaited, 0);
    while (waitpid(relay->child, &status, WNOHANG) == 0) {
        struct pollfd sources[] = {{signals, POLLIN, 0}, {relay->witness.socket, POLLIN, 0}};
        poll(sources, LENGTH(sources), relay->count || signals < 0 ? CHECK_MS : -1);
        relay_signals(relay, awaited);
    }
    witness_stop(&relay->witness);
    close(signals);
    /* Drop signals that came too late for the command: unblocked, they would end the report. */
    while (sigtimedwait(awaited, NULL, &(struct timespec){0, 0}) > 0)
        ;
    if (WIFSIGNALED(status))
        return (struct outcome){.signal = WTERMSIG(status)};
    return (struct outcome){.status = WEXITSTATUS(status)};
}

struct outcome run_child(char *const *words, const char *preload, char *first_word) {
    struct inheritance inherited = {.parent = getpid()};
    sigset_t awaited = awaited_signals();
    /* The channel tells the child to start, and brings back the error of a failed exec. */
    int channel[2], error = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
        return (struct outcome){.start_error = errno};
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);
    sigprocmask(SIG_BLOCK, &awaited, &inherited.mask);
    pid_t child = fork();
    if (child == 0)
        become_command(words, preload, &inherited, channel[1]);
    struct outcome outcome = {.start_error = errno};
    close(channel[1]);
    if (child > 0) {
        struct relay relay = {child, .witness = witness_start(child, &awaited, first_word)};
        send(channel[0], "", 1, MSG_NOSIGNAL);
        outcome = wait_for(&relay, &awaited);
        if (read(channel[0], &error, sizeof error) == sizeof error)
            outcome.start_error = error;
    }
    close(channel[0]);
    /* SIGPIPE from a closed standard error would lose the files and the command's status. */
    sigaddset(&inherited.mask, SIGPIPE);
    sigprocmask(SIG_SETMASK, &inherited.mask, NULL);
    return outcome;
}

int imitate(struct outcome outcome) {
    if (outcome.start_error)
        return outcome.start_error == ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
    if (!outcome.signal)
        return outcome.status;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, outcome.signal);
    prctl(PR_SET_DUMPABLE, 0); /* a second core file would replace the command's */
    signal(outcome.signal, SIG_DFL);
    raise(outcome.signal);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return SIGNAL_BASE + outcome.signal;
}
