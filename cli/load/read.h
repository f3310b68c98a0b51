#pragma once

#include "report/report.h"

/* Reads one JSON report into the arena. Missing fields are unknown or empty, and fields from later
 * releases are ignored. Returns what is wrong with the file, or NULL. */
const char *report_read(struct arena *arena, const char *path, struct report *report);
