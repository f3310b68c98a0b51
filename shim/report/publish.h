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
    int status, signal;
};

/* Does nothing if the process has not used CUDA. Returns whether the verdict is "problems". */
bool report_publish(const struct ending *ending);
