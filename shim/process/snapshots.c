#include "base/clock.h"
#include "base/options.h"
#include "process/endings.h"
#include "process/signals.h"
#include "support/console.h"
#include "support/own_thread.h"

#include <errno.h>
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

static void *write_snapshots(void *unused) {
    int64_t interval_ns = options.interval * MILLISECOND, due_ns = clock_ns() + interval_ns;
    while (!own_threads_are_alone()) {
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
    if (!own_thread_start(write_snapshots))
        console_warn("there will be no snapshots: a thread could not be started");
}
