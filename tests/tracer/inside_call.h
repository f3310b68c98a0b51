/* Lets a program act from inside a driver call, at a moment when no lock is held. The stand-in
 * naps there under STANDIN_CALLS=cuEventSynchronize=2ms. Link with -rdynamic. */
#pragma once

#include "standin.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Thread_local void (*next_nap)(void);

int nanosleep(const struct timespec *duration, struct timespec *left) {
    void (*act)(void) = next_nap;
    next_nap = NULL;
    if (act)
        act();
    return (int)syscall(SYS_nanosleep, duration, left);
}

/* A call that was kept waiting for the processor has no time left to nap, and is made again.
 * `calls` counts them. */
static inline void wait_and(cudaEvent_t event, void (*act)(void), volatile long *calls) {
    for (next_nap = act; next_nap;) {
        ++*calls;
        OK(cudaEventSynchronize(event));
    }
}
