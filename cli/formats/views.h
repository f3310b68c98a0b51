/* A report's rows as both the comparison and the page need them. */
#pragma once

#include "report/text/writer.h"

typedef LIST(const struct process_row) process_list;

/* Merged or not. Never empty for a report that was read. */
static inline process_list processes_of(const struct report *report) {
    return report->process ? (process_list){report->process, 1, 1}
                           : (process_list){report->processes.items, report->processes.count, 0};
}

struct work_view {
    const char *name; /* the same in the next build */
    const struct work_row *row;
    bool is_transfer;
};
typedef LIST(struct work_view) work_view_list;

/* The kernels, graphs, copies and memsets that ran, the longest first. */
work_view_list work_of(struct arena *arena, const struct report *report);

/* "cudaErrorIllegalAddress (700) in relax". */
const char *describe_fault(const struct writer *writer, const struct fault_row *fault);

/* "rose by 2.00 MiB a minute, to ...". */
const char *describe_growth(const struct writer *writer, const struct growth_row *row);
