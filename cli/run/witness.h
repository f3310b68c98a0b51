/* A signal does not say whether it went to this process alone, or to its whole group or cgroup.
 * The witness is an idle process beside the command: a signal that it gets, the command got too. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid;
    int socket;     /* readable when it has news; -1 if there is no witness */
    int unanswered; /* questions */
};

/* Call with `signals` blocked. `first_word` is the command's, within this process's arguments. */
struct witness witness_start(pid_t command, const sigset_t *signals, char *first_word);

/* The signals that the witness got since the last call. With `catch_up`, waits until it has sent
 * them all. */
sigset_t witness_news(struct witness *witness, bool catch_up);

void witness_stop(struct witness *witness);
