/* What goes on the timeline: calls by thread, timed GPU work by stream, and device memory. */
#pragma once

#include "record/call.h"
#include "timing/reading.h"

extern bool timeline_is_on;

/* At CUDA's first use. */
void timeline_start(void);

void timeline_add_call(const struct call *call, int status, int64_t host_ns, const char *details);
void timeline_add_work(const struct placed_reading *reading);
