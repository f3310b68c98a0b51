/* Times GPU work with markers: a pair of timed events on the work's own stream. Never waits for
 * either. The second holds up its hardware queue, so overlap.h says where they may go. */
#pragma once

#include "timing/reading.h"

/* One thread's samples in one context. */
struct lane;

/* NULL if this call cannot be timed. Pass any other result to markers_stop, after the real call.
 * `last` is where the thread keeps the lane that it used last. */
struct sample *markers_start(struct lane **last, const struct timed_call *call);
void markers_stop(struct sample *sample, bool call_succeeded);

/* Each reads the samples that have finished. `lane` may be NULL. */
void markers_collect(struct lane *lane);
void markers_collect_context(const struct context *context);
/* For threads that have begun no call since then, and so do not read their own. */
void markers_collect_unattended(int64_t since_ns);
void markers_find_running(running_listener *listener);
