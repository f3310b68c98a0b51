/* Writes this process's report wherever the options say. Makes no CUDA call and calls no malloc,
 * so it also works during exit and inside a signal handler. */
#pragma once

#include "collect/collect.h"

enum publication { NOT_PUBLISHED, PUBLISHED, PUBLISHED_PROBLEMS };

/* Does nothing after the final report. Callers go through process/endings.h. */
enum publication report_publish(const struct ending *ending);
