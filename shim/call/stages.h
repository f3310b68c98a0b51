/* Who hears of the stages that every call goes through, whatever its function. */
#pragma once

#include "observers/observers.h"

/* Gives the calling thread a record. NULL when memory has run out. */
struct thread *event_thread_arrives(void);

/* After each outermost call but a getter. */
void event_call_took(struct thread *thread, int64_t host_ns);

/* Only a call that fails, or is marked unusual, has these. */
void event_forwarding(const struct call *call);
COLD void event_inner_call_failed(const struct call *call, int status);
COLD void event_unusual_call_ended(const struct call *call, int status, int64_t host_ns);
/* The outermost call will never return. */
COLD void event_call_abandoned(struct thread *thread);
