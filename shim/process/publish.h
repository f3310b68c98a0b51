/* Writes this process's report wherever the options say. Makes no CUDA call and calls no malloc,
 * so it also works during exit and inside a signal handler. */
#pragma once

#include "base/common.h"

struct ending {
    enum {
        STILL_RUNNING,
        ENDED_BY_EXIT,
        ENDED_BY_IMMEDIATE_EXIT,
        ENDED_BY_EXEC,
        ENDED_BY_SIGNAL,
    } how;
    int status; /* -1 if unknown */
    int signal;
    uintptr_t crash_address;
    bool routine; /* a snapshot that nobody asked for just now */
    /* Instead of a report, print this alone, unless it is suppressed. */
    const struct failure *only_failure;
    const struct fault *only_fault;
};

enum publication { NOT_PUBLISHED, PUBLISHED, PUBLISHED_PROBLEMS };

/* Does nothing after the final report. Callers go through hooks/endings.h. */
enum publication report_publish(const struct ending *ending);
