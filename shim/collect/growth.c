/* The stacks whose live blocks or handles kept rising. */
#include "base/clock.h"
#include "collect/collect.h"

enum { FEWEST_RISES = 6, SECONDS_PER_MINUTE = 60 };
static const int64_t SHORTEST_SPAN = SECOND;

/* What was never given back between that instant and the peak. */
static int64_t floor_from(const int64_t *values, size_t at, size_t peak) {
    int64_t lowest = values[at];
    for (; at <= peak; at++)
        lowest = values[at] < lowest ? values[at] : lowest;
    return lowest;
}

/* `values` are levels at evenly spaced instants that cover the run. Returns the rise for each
 * minute, or 0 if they only warm up or swing. docs/reading-a-report.md states the rule. */
static int64_t growth_per_minute(const int64_t *values, size_t count, int64_t spacing_ns) {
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

struct candidate {
    struct growth_row row;
    int64_t history[SERIES_LENGTH];
};

static bool has_risen(const struct group_copy *group, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (group->history[i] > 0)
            return group->original->source.standing != STANDING_KEPT;
    return false;
}

void collect_growth(struct collector *collector) {
    struct arena *arena = collector->arena;
    struct report *report = collector->report;
    LIST(struct candidate) candidates = {0};
    LIST_EACH (group, collector->groups) {
        if (!has_risen(group, collector->history_length))
            continue;
        struct leak_row row = row_of_group(collector, group->original);
        uintptr_t key[] = {(uintptr_t)row.at.stack.items, (uintptr_t)row.kind, (uintptr_t)row.owner,
                           (uintptr_t)row.device};
        struct candidate *candidate = LIST_AT(arena, candidates, key, sizeof key);
        if (!candidate->row.kind)
            candidate->row = (struct growth_row){row.kind,
                                                 row.owner,
                                                 row.via,
                                                 .device = row.device,
                                                 .driver_bytes = row.driver_bytes,
                                                 .at = row.at};
        add_bytes(group->original, group->most_live.bytes, &candidate->row.bytes,
                  &candidate->row.driver_bytes);
        candidate->row.count += group->most_live.count;
        for (size_t i = 0; i < collector->history_length; i++)
            candidate->history[i] += group->history[i];
    }
    LIST_EACH (candidate, candidates) {
        candidate->row.per_minute = growth_per_minute(candidate->history, collector->history_length,
                                                      report->history_spacing_ns);
        if (candidate->row.per_minute > 0)
            *LIST_ADD(arena, report->growth) = candidate->row;
    }
}
