/* The rules that turn a report's rows into a verdict, and put the worst first. */
#pragma once

#include "report/report.h"

/* Whether the kind's bytes are memory of this process; other kinds are only counted. */
bool kind_has_memory(const char *kind);

/* A leak that the program can fix: not a library's or a framework's, and not merely live in a
 * snapshot. */
bool is_programs_leak(const struct leak_row *leak);
bool has_no_owner(const struct leak_row *leak);

struct totals report_totals(const struct report *report);

static inline process_list processes_of(const struct report *report) {
    return report->process ? (process_list){report->process, .count = 1} : report->processes;
}

/* Sorts every list, judges the endings, and sets the verdict and the process's totals. */
void report_summarise(struct arena *arena, struct report *report);

static inline bool passes_gate(const struct report *report) {
    return report->verdict == VERDICT_CLEAN;
}

/* What a merged report's times count from, in microseconds since 1970; or UNKNOWN. */
int64_t earliest_first_call(const struct report *report);

/* Zero if either is unknown. */
int64_t nanoseconds_between(int64_t from_unix_us, int64_t to_unix_us);

/* Never overflows, and is never UNKNOWN. */
int64_t bounded_sum(int64_t a, int64_t b);
/* Adds to `sum` as bounded_sum() does. An unknown value counts as zero. */
void add_bounded(int64_t *sum, int64_t amount);

void sort_distinct(struct arena *arena, integer_list *list);

/* The busy share of all devices together, or -1 if it is not known. */
int busy_percent(const struct report *report);

void add_to_line(struct line_row *sum, const struct line_row *part);
/* The GPU's idle time while the host was at the line, and before the line's launches. */
int64_t idle_of_line(const struct line_row *line);
/* A line's weight is the sum of its times. The heavier line sorts first. */
int64_t weight_of_line(const struct line_row *line);
int by_weight_of_line(const void *a, const void *b);
