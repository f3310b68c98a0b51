/* Times GPU work with markers: a pair of timed events on the work's own stream. Never waits for
 * either. The second holds up its hardware queue, so observers/overlap.h says where they may go. */
#pragma once

#include "gpu/reading.h"

/* One thread's samples in one context. */
struct lane;

/* NULL if this call cannot be timed. Pass any other result to timer_stop, after the real call.
 * `last` is where the thread keeps the lane that it used last. */
struct sample *timer_start(struct lane **last, const struct timed_call *call);
void timer_stop(struct sample *sample, bool call_succeeded);

/* Reads what has finished: polled work, and one of this thread's lanes, which may be NULL. */
void timer_collect(struct lane *lane);

/* Reads what has finished on every thread, and tells of what is under way. */
void timer_find_running(running_listener *listener);

/* Bracket a call that may destroy the context, and our events with it. Suspending reads every
 * thread's finished work. */
void timer_suspend(struct context *context);
void timer_resume(struct context *context, bool destroyed);
