/* A stream is busy until some moment of simulated time. That is the host's monotonic clock, or,
 * when frozen, a clock that moves only to end a wait. */
#pragma once

#include "contexts.h"

#define FOREVER (INT64_MAX / 4)

int64_t now_ns(void);
/* In the host's time. */
void sleep_ns(int64_t duration);

static inline int64_t later(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Gives up the driver's lock meanwhile. Ends early with the context's fault. */
CUresult timeline_wait(CUcontext context, int64_t until);

/* The value lands at `time`, with no further call, unless the context has faulted by then. */
void timeline_write_at(CUcontext context, int64_t time, CUdeviceptr address, uint32_t value);
void timeline_catch_up(void);
