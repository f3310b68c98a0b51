/* The timeline's file, in the Trace Event format. It is whole JSON after every flush. Times are
 * in nanoseconds of the monotonic clock, so that one host's processes line up. */
#pragma once

#include "base/common.h"

/* False, with a warning, if the file cannot be written. */
bool timeline_file_open(void);

struct slice {
    int64_t track; /* a thread's id, or a number above all of them */
    const char *category, *name, *details;
    int64_t start_ns, duration_ns;
    int status;
};
void timeline_file_add_slice(const struct slice *slice);
void timeline_file_name_track(int64_t track, const char *name);
void timeline_file_add_counter(const char *name, int64_t time_ns, int64_t bytes);

/* Works in a signal handler. */
void timeline_file_flush(void);

bool timeline_file_has_stopped(void);
/* Why it stopped, or NULL. */
const char *timeline_file_problem(void);
