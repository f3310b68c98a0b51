#pragma once

#include "base/clock.h"

#include <pthread.h>
#include <stdbool.h>

/* For code that may run in a signal handler, above the very frame that holds the lock. */
static inline bool lock_within(pthread_mutex_t *lock, int64_t patience_ns) {
    struct timespec deadline = clock_deadline(patience_ns);
    return pthread_mutex_timedlock(lock, &deadline) == 0;
}
