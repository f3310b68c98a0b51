#include "collect/growth_rule.h"

#include "base/clock.h"

enum { FEWEST_RISES = 6, SECONDS_PER_MINUTE = 60 };
static const int64_t SHORTEST_SPAN = SECOND;

/* What was never given back between that instant and the peak. */
static int64_t floor_from(const int64_t *values, size_t at, size_t peak) {
    int64_t lowest = values[at];
    for (; at <= peak; at++)
        lowest = values[at] < lowest ? values[at] : lowest;
    return lowest;
}

int64_t growth_per_minute(const int64_t *values, size_t count, int64_t spacing_ns) {
    size_t peak = 0, start = 0;
    for (size_t i = 0; i < count; i++)
        peak = values[i] > values[peak] ? i : peak;
    while (start < peak && floor_from(values, start, peak) == 0)
        start++;
    size_t span = peak - start;
    if (span == 0 || (int64_t)span * spacing_ns < SHORTEST_SPAN || 3 * span < count ||
        3 * (count - 1 - peak) > span)
        return 0;

    size_t warm = start + span / 4, rises = 0, last_rise = warm;
    for (size_t i = warm + 1; i <= peak; i++) {
        if (floor_from(values, i, peak) > floor_from(values, i - 1, peak)) {
            rises++;
            last_rise = i;
        }
        if (3 * (i - last_rise) > span)
            return 0;
    }
    if (rises < FEWEST_RISES)
        return 0;
    double minutes = (double)(peak - warm) * (double)spacing_ns / SECOND / SECONDS_PER_MINUTE;
    int64_t rate =
        (int64_t)((double)(values[peak] - floor_from(values, warm, peak)) / minutes + 0.5);
    return rate > 0 ? rate : 1;
}
