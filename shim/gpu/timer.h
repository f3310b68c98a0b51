/* Times GPU work with a pair of events on the work's own stream. Never waits for either. */
#pragma once

#include "gpu/contexts.h"
#include "record/tallies.h"
#include "record/threads.h"

/* A reading, with an estimate of when the work began by the host's clock. */
struct placed_reading {
    const struct timed_call *call;
    const struct thread *thread;
    const struct context *context;
    int64_t start_ns, gpu_ns;
};

struct timed_call {
    struct work *work;
    unsigned one_in;
    CUstream stream;
    bool may_block; /* the call can do its work before it returns, as copies do */
    void (*on_placed)(const struct placed_reading *); /* may be NULL */
};

/* One thread's samples in one context. */
struct lane;

/* NULL if this call cannot be timed. Pass any other result to timer_stop, after the real call.
 * `last` is where the thread keeps the lane that it used last. */
struct sample *timer_start(struct lane **last, const struct thread *thread,
                           const struct timed_call *call);
void timer_stop(struct sample *sample, bool call_succeeded);

/* Reads the finished samples of one of this thread's lanes, which may be NULL. */
void timer_collect(struct lane *lane);

/* Bracket a call that may destroy the context, and our events with it. Suspending reads every
 * thread's finished samples. */
void timer_suspend(const struct context *context);
void timer_resume(const struct context *context, bool destroyed);
