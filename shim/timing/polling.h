/* Times GPU work where a marker could do harm. Events without timing hold nothing up, and a thread
 * of the shim's notes when it sees them pass. The program's thread never waits for them. */
#pragma once

#include "timing/reading.h"

/* Short work would be over before that thread had woken. It is then asked to stay awake for a later
 * call, which it can only with a processor to spare. */
enum readiness { POLLING_IS_READY, POLLING_LATER, POLLING_CANNOT };
enum readiness polling_readiness_for(const struct work *work);

/* NULL if this call cannot be timed. Pass any other result to polling_stop, after the real call. */
struct watch *polling_start(const struct timed_call *call);
void polling_stop(struct watch *watch, bool call_succeeded);

/* Looks once, now, unless the thread is looking for longer than the patience. */
void polling_collect(int64_t patience_ns);

/* Goes by the thread's last look. */
void polling_find_running(running_listener *listener);

/* The thread also looks at NCCL's milestones, and runs for as long as there are any. */
void polling_wake(void);
