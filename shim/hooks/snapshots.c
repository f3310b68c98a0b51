#include "hooks/snapshots.h"

#include "base/clock.h"
#include "base/console.h"
#include "base/options.h"
#include "hooks/endings.h"
#include "hooks/signals.h"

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

/* False when the interval has passed without a request. */
static bool wait_for_request(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + options.interval * MILLISECOND;
    deadline.tv_sec += nanoseconds / SECOND;
    deadline.tv_nsec = nanoseconds % SECOND;
    int result;
    do
        result = options.interval ? sem_timedwait(&requests, &deadline) : sem_wait(&requests);
    while (result != 0 && errno == EINTR);
    return result == 0;
}

static void *write_snapshots(void *unused) {
    for (;;)
        report_now(&(struct ending){.how = STILL_RUNNING, .routine = !wait_for_request()});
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
