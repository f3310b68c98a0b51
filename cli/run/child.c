/* Running the user's command as if nothing stood between it and the shell. */
#include "base/fatal_signals.h"
#include "run/run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, SIGNAL_BASE = 128 };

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
                                     const struct inheritance *inherited, int error_pipe) {
    /* SIGKILL cannot be caught and passed on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != inherited->parent)
        _exit(CANNOT_EXECUTE);
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    if (!preload || setenv("LD_PRELOAD", preload, 1) == 0)
        execvp(words[0], words);
    int error = errno;
    _exit(write(error_pipe, &error, sizeof error) < 0 ? CANNOT_EXECUTE : NOT_FOUND);
}

/* The terminal signals the whole group, so passing Ctrl-C on would send it twice, which many
 * launchers take for "abort". A hang-up is the exception: only the session's leader gets it. */
static bool child_has_it_already(const siginfo_t *info, pid_t child) {
    if (info->si_code != SI_KERNEL)
        return info->si_pid == child;
    if (info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid()))
        return false;
    return getpgid(child) == getpgrp();
}

static struct outcome wait_for(pid_t child, const sigset_t *awaited) {
    int status = 0;
    siginfo_t info;
    while (waitpid(child, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(awaited, &info);
        if (number > 0 && number != SIGCHLD && !child_has_it_already(&info, child))
            kill(child, number);
    }
    /* Drop signals that came too late for the command: unblocked, they would end the report. */
    while (sigtimedwait(awaited, NULL, &(struct timespec){0, 0}) > 0)
        ;
    if (WIFSIGNALED(status))
        return (struct outcome){.signal = WTERMSIG(status)};
    return (struct outcome){.status = WEXITSTATUS(status)};
}

struct outcome run_child(char *const *words, const char *preload) {
    struct inheritance inherited = {.parent = getpid()};
    sigset_t awaited = awaited_signals();
    int error_pipe[2], error = 0;
    if (pipe2(error_pipe, O_CLOEXEC) != 0)
        return (struct outcome){.start_error = errno};
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);
    sigprocmask(SIG_BLOCK, &awaited, &inherited.mask);
    pid_t child = fork();
    if (child == 0)
        become_command(words, preload, &inherited, error_pipe[1]);
    struct outcome outcome = {.start_error = errno};
    close(error_pipe[1]);
    if (child > 0) {
        outcome = wait_for(child, &awaited);
        if (read(error_pipe[0], &error, sizeof error) == sizeof error)
            outcome.start_error = error;
    }
    close(error_pipe[0]);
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
