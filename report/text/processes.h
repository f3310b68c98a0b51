/* How the processes of a merged report differ. The text and the command's page both show it. */
#pragma once

#include "report/text/writer.h"

/* What a merged report's times count from, in microseconds since 1970; or UNKNOWN. */
int64_t earliest_first_call(const struct report *report);

/* Zero if either is unknown. */
int64_t nanoseconds_between(int64_t from_unix_us, int64_t to_unix_us);

struct process_measure {
    const char *name, *superlative;
    size_t offset;
    struct figure (*format)(int64_t);
};
enum { PROCESS_MEASURE_COUNT = 5 };
extern const struct process_measure process_measures[PROCESS_MEASURE_COUNT];

static inline int64_t measure_of(const struct process_row *process,
                                 const struct process_measure *measure) {
    return or_zero(*(const int64_t *)((const char *)process + measure->offset));
}

struct spread {
    int64_t highest, median, lower_quartile, lowest;
};
struct spread spread_of(const struct writer *writer, const struct process_measure *measure);

/* "signal 9" or the like; NULL after an exit with status 0. */
const char *unusual_ending(const struct writer *writer, const struct process_row *process);

struct standout {
    const char *title, *text;
};
typedef LIST(struct standout) standout_list;
standout_list standouts(const struct writer *writer);
