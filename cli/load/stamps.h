/* Reading the stamps that processes leave in the folder of `cudatrace run`. */
#pragma once

#include "base/run_folder.h"
#include "report/report.h"

/* Makes an "unreported" report for the process that left the stamp. False if the path is no such
 * stamp. */
bool report_from_stamp(struct arena *arena, const char *path, struct report *report);

struct rank_range {
    int64_t first, end;
};
typedef LIST(struct rank_range) rank_ranges;

/* Adds the ranks that the stamp excuses. Ignores any other name. */
void ranks_from_stamp(struct arena *arena, const char *name, rank_ranges *excused);
