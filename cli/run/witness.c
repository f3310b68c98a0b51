#include "run/witness.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The witness sends one byte for each signal, and ALL_TOLD in answer to any byte. */
enum { ALL_TOLD = 0, ANSWER_PATIENCE_MS = 1000, GROUP_CHECK_MS = 250 };

static bool tell(int socket, int message) {
    return send(socket, &(unsigned char){(unsigned char)message}, 1, MSG_NOSIGNAL) == 1;
}

/* `pkill cudatrace` must miss the witness, since it misses the command. `pkill -f train.py` must
 * hit both. So the command's words stay, and the name, flags and executable of cudatrace go. */
static void take_own_name(char *first_word) {
    static const char name[] = "signal-witness";
    int room = (int)(first_word - program_invocation_name);
    snprintf(program_invocation_name, (size_t)room, "%-*s", room - 1, name);
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_DUMPABLE, 0);
}

static _Noreturn void bear_witness(int socket, pid_t command, const sigset_t *signals) {
    struct pollfd sources[] = {{socket, POLLIN, 0}, {signalfd(-1, signals, 0), POLLIN, 0}};
    bool has_left_group = false;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    while (sources[1].fd >= 0) {
        char question;
        poll(sources, 2, has_left_group ? -1 : GROUP_CHECK_MS);
        /* A command that has left the group gets none of its signals, so the witness leaves too. */
        bool leaves = !has_left_group && getpgid(command) != getpgrp();
        has_left_group |= leaves && setpgid(0, 0) == 0;
        for (int number; (number = sigtimedwait(signals, NULL, &(struct timespec){0, 0})) > 0;)
            if (!leaves)
                tell(socket, number);
        if (sources[0].revents && (read(socket, &question, 1) != 1 || !tell(socket, ALL_TOLD)))
            break;
    }
    _exit(0);
}

struct witness witness_start(pid_t command, const sigset_t *signals, char *first_word) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return (struct witness){.socket = -1};
    struct witness witness = {.pid = fork(), .socket = ends[0]};
    if (witness.pid == 0) {
        close(ends[0]);
        take_own_name(first_word);
        bear_witness(ends[1], command, signals);
    }
    close(ends[1]);
    witness_news(&witness, true); /* wait until it has renamed itself */
    return witness;
}

sigset_t witness_news(struct witness *witness, bool catch_up) {
    struct pollfd source = {witness->socket, POLLIN, 0};
    sigset_t news;
    sigemptyset(&news);
    witness->unanswered += catch_up && tell(witness->socket, 0);
    while (witness->socket >= 0 &&
           poll(&source, 1, catch_up && witness->unanswered ? ANSWER_PATIENCE_MS : 0) > 0) {
        unsigned char message;
        if (read(witness->socket, &message, 1) != 1)
            witness_stop(witness);
        else if (message == ALL_TOLD)
            witness->unanswered--;
        else
            sigaddset(&news, message);
    }
    return news;
}

void witness_stop(struct witness *witness) {
    if (witness->socket >= 0)
        close(witness->socket);
    if (witness->pid > 0 && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
    *witness = (struct witness){.socket = -1};
}
