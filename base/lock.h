#pragma once

#include "base/clock.h"

#include <pthread.h>
#include <stdbool.h>

/* By this thread. Tells a signal handler that it has interrupted the shim's bookkeeping. */
extern _Thread_local volatile int locks_held __attribute__((tls_model("initial-exec")));

static inline void lock_take(pthread_mutex_t *lock) {
    locks_held++;
    pthread_mutex_lock(lock);
}

static inline void lock_release(pthread_mutex_t *lock) {
    pthread_mutex_unlock(lock);
    locks_held--;
}

/* For code that may run in a signal handler, above the very frame that holds the lock. */
static inline bool lock_within(pthread_mutex_t *lock, int64_t patience_ns) {
    struct timespec deadline = clock_deadline(patience_ns);
    locks_held++;
    if (pthread_mutex_timedlock(lock, &deadline) == 0)
        return true;
    locks_held--;
    return false;
}
