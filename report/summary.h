/* The rules that turn a report's rows into a verdict, and put the worst first. */
#pragma once

#include "report/report.h"

/* Whether the kind's bytes are memory of this process; other kinds are only counted. */
bool kind_has_memory(const char *kind);

/* A leak that the program can fix: not a library's or a framework's, and not merely live in a
 * snapshot. */
bool is_programs_leak(const struct leak_row *leak);
bool has_no_owner(const struct leak_row *leak);

struct totals {
    int64_t errors, faults, leaked_bytes, leaked_blocks, leaked_handles;
    int64_t peak_bytes; /* of the fullest device */
    int64_t gpu_ns;
};
struct totals report_totals(const struct report *report);

/* Sorts every list, and sets the verdict and the process's totals. */
void report_summarise(struct arena *arena, struct report *report);
