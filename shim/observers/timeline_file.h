/* The timeline's file, in the Trace Event format. It is whole JSON after every flush. Times are
 * in nanoseconds of the monotonic clock, so that one host's processes line up. */
#pragma once

#include "base/common.h"

/* False, with a warning, if the file cannot be written. */
bool timeline_file_open(void);

struct trace_event {
    enum { TRACE_SLICE = 'X', TRACE_COUNTER = 'C', TRACE_NAMING = 'M', TRACE_INSTANT = 'i' } phase;
    int64_t track; /* a thread's id, or a number above all of them */
    const char *name, *category;
    const char *details; /* of a slice, or the name that a naming gives */
    int64_t start_ns, duration_ns;
    int64_t bytes; /* of a counter */
    int status;
};
void timeline_file_add(const struct trace_event *event);

/* Works in a signal handler. */
void timeline_file_flush(void);

/* Why it stopped, or NULL. */
const char *timeline_file_problem(void);
