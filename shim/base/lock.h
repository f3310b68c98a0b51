#pragma once

#include "base/clock.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

/* For code that may run in a signal handler, above the very frame that holds the lock. */
static inline bool lock_within(pthread_mutex_t *lock, int64_t patience_ns) {
    int64_t deadline = clock_ns() + patience_ns;
    while (pthread_mutex_trylock(lock) != 0) {
        if (clock_ns() > deadline)
            return false;
        sched_yield();
    }
    return true;
}
