/* A quantity over time in fixed space: its exact value at evenly spaced instants. The spacing
 * doubles whenever the run outgrows them. */
#pragma once

#include "base/common.h"

enum { SERIES_LENGTH = 64 };
enum { FIRST_SPACING_BITS = 20 }; /* about a millisecond */

struct series {
    int64_t due_ns;  /* the next instant */
    int64_t *values; /* NULL while all are zero */
    uint8_t doublings, filled;
    bool has_lows;
    int64_t low; /* since the last instant */
};

/* False while advancing would change nothing. */
static inline bool series_is_due(const struct series *series, int64_t time_ns) {
    return time_ns >= series->due_ns;
}

/* Call before the quantity changes: it has been `value` since the last call. */
void series_advance(struct series *series, int64_t time_ns, int64_t value);

/* The same for a series of each interval's lowest value. Pass each level to series_note_level(). */
void series_advance_lows(struct series *series, int64_t time_ns, int64_t value);

static inline void series_note_level(struct series *series, int64_t value) {
    series->low = value < series->low ? value : series->low;
}

/* Copies the series, advanced to that time, into `values`. Returns how many instants it holds. */
size_t series_read(const struct series *series, int64_t time_ns, int64_t value,
                   int64_t values[SERIES_LENGTH]);

/* The spacing of the instants in any series advanced to that time; the first is at time 0. */
int64_t series_spacing_ns(int64_t time_ns);
