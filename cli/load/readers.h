/* Parsing is nearly all of a merge's time, so threads read a few files ahead. The reports still
 * come in order, and the result does not depend on the threads. */
#pragma once

#include "report/report.h"

/* `problem` says what is wrong with the file, or is NULL. Both are gone after the call. */
typedef void report_taker(size_t index, struct report *report, const char *problem, void *context);

void read_in_order(struct arena *arena, text_list paths, report_taker *take, void *context);
