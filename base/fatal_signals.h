#pragma once

#include <signal.h>
#include <stdbool.h>

/* Whether an instruction can raise it. */
static inline bool signal_is_from_processor(int number) {
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGTRAP || number == SIGSYS;
}

/* Whether it can be caught, and ends the process if it is not. */
static inline bool signal_is_fatal(int number) {
    switch (number) {
    case SIGKILL:
    case SIGSTOP:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
    case SIGCONT:
    case SIGCHLD:
    case SIGURG:
    case SIGWINCH:
        return false;
    default: /* The C library keeps those in between for itself. */
        return number <= SIGSYS || number >= SIGRTMIN;
    }
}
