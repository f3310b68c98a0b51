/* For blame=1: after each launch, the device writes its number into a page of the shim's. The write
 * waits for the launch, and never happens if that faults. */
#pragma once

#include "streams/history.h"

/* As the context opens, when it has no work that registering the page could wait for. */
void counters_register(struct context *context);
void counters_forget(struct context *context);

/* After each launch. `number` is 0 if it failed. */
void counter_write(struct stream_history *history, uint64_t number);
