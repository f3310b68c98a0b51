/* Times GPU work where a marker could do harm. Events without timing hold nothing up, and the host
 * notes when it sees them pass: the calling thread for very short work, and else one of our own. */
#pragma once

#include "gpu/reading.h"

/* NULL if this call cannot be timed. Pass any other result to polling_stop, after the real call. */
struct watch *polling_start(const struct timed_call *call);
void polling_stop(struct watch *watch, bool call_succeeded);

/* Looks once, now. */
void polling_collect(void);

/* Goes by the thread's last look. */
void polling_find_running(running_listener *listener);

/* Queries an event that was made at that age of the context, from a thread of the shim's. */
CUresult polling_ask(const struct context *context, unsigned age, CUevent event);

/* Between these, nothing asks about the context's events. The first also looks once. */
void polling_suspend(struct context *context);
void polling_resume(struct context *context);
