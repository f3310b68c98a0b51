/* Who hears of the stages that every call goes through, whatever its function. */
#pragma once

#include "observers/observers.h"

void event_thread_began(struct thread *thread);

/* The rest is skipped by a call that is not marked unusual and succeeds, but for this one. */
ALWAYS_INLINE void event_call_took(const struct call *call, int64_t host_ns) {
    advice_charge(&observers_of(call)->advice, host_ns);
}

void event_forwarding(const struct call *call);
COLD void event_inner_call_failed(const struct call *call, int status);
COLD void event_unusual_call_ended(const struct call *call, int status, int64_t host_ns);
/* The outermost call will never return. */
COLD void event_call_abandoned(struct thread *thread);
