#include "base/clock.h"
#include "base/options.h"
#include "process/endings.h"
#include "process/signals.h"
#include "support/console.h"
#include "support/process.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

static PER_PROCESS sem_t requests;

static void request_snapshot(int number) {
    (void)number;
    int saved_errno = errno;
    sem_post(&requests);
    errno = saved_errno;
}

static bool wait_for_request(int64_t patience_ns) {
    int64_t end_ns = clock_read_ns(CLOCK_REALTIME) + patience_ns;
    return sem_timedwait(&requests, &(struct timespec){end_ns / SECOND, end_ns % SECOND}) == 0;
}

/* A process whose main thread called pthread_exit ends with its last thread: do not be that. */
static void *write_snapshots(void *unused) {
    int64_t interval_ns = options.interval * MILLISECOND, due_ns = clock_ns() + interval_ns;
    while (!process_is_last_thread()) {
        int64_t left_ns = interval_ns ? due_ns - clock_ns() : SECOND;
        bool requested = left_ns > 0 && wait_for_request(left_ns < SECOND ? left_ns : SECOND);
        if (requested || (interval_ns && clock_ns() >= due_ns)) {
            report_now(&(struct ending){.how = STILL_RUNNING, .routine = !requested});
            due_ns = clock_ns() + interval_ns;
        }
    }
    return unused;
}

void snapshots_start(void) {
    int number = options.signal == SNAPSHOT_ON_USR1 ? SIGUSR1 : SIGUSR2;
    if (!options.interval && options.signal == SNAPSHOT_ON_NO_SIGNAL)
        return;
    sem_init(&requests, 0, 0);
    if (options.signal != SNAPSHOT_ON_NO_SIGNAL && !signals_claim(number, request_snapshot))
        console_warn("option 'signal' ignored: the program uses that signal itself");

    /* The thread must take none of the program's signals. */
    sigset_t all, previous;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    if (pthread_create(&thread, NULL, write_snapshots, NULL) == 0)
        pthread_detach(thread);
    else
        console_warn("there will be no snapshots: a thread could not be started");
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}
