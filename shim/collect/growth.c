/* The stacks whose live blocks or handles kept rising. */
#include "base/clock.h"
#include "collect/collect.h"

enum { FEWEST_RISES = 6, SECONDS_PER_MINUTE = 60 };
static const int64_t SHORTEST_SPAN = SECOND;

/* The lowest level between instant `at` and the peak. */
static int64_t floor_from(const int64_t *values, size_t at, size_t peak) {
    int64_t lowest = values[at];
    for (; at <= peak; at++)
        lowest = values[at] < lowest ? values[at] : lowest;
    return lowest;
}

/* A climb runs from the last instant with nothing live to the first at the highest level. */
struct climb {
    size_t start, peak;
};

static struct climb climb_of(const int64_t *values, size_t count) {
    struct climb climb = {0, 0};
    for (size_t i = 0; i < count; i++)
        climb.peak = values[i] > values[climb.peak] ? i : climb.peak;
    while (climb.start < climb.peak && floor_from(values, climb.start, climb.peak) == 0)
        climb.start++;
    return climb;
}

static bool fills_run(struct climb climb, size_t count) {
    size_t span = climb.peak - climb.start;
    return 3 * span >= count && 3 * (count - 1 - climb.peak) <= span;
}

/* A framework's progress is measured in tensors made, and not in time: loading a model, compiling
 * and shutting down take long and make few. */
static bool fills_work(struct climb climb, size_t count, const int64_t *progress) {
    int64_t during = progress[climb.peak] - progress[climb.start], all = progress[count];
    return (3 * during >= all || 3 * (climb.peak - climb.start) >= count) &&
           3 * (all - progress[climb.peak]) <= during;
}

/* The last third of the climb must stay above the first, since batches of changing size can look
 * like a slope by chance. */
static bool rises_throughout(const int64_t *values, struct climb climb) {
    size_t third = (climb.peak - climb.start + 1) / 3;
    int64_t late_floor = floor_from(values, climb.peak + 1 - third, climb.peak);
    for (size_t i = climb.start; i < climb.start + third; i++)
        if (values[i] >= late_floor)
            return false;
    return true;
}

/* `values` are levels at evenly spaced instants that cover the run. Returns the rise for each
 * minute, or 0 if they only warm up or swing. docs/method.md states the rule. */
static int64_t growth_per_minute(const int64_t *values, size_t count, int64_t spacing_ns,
                                 const int64_t *progress) {
    struct climb climb = climb_of(values, count);
    size_t start = climb.start, peak = climb.peak, span = peak - start;
    if (span < FEWEST_RISES || (int64_t)span * spacing_ns < SHORTEST_SPAN ||
        !(progress ? fills_work(climb, count, progress) && rises_throughout(values, climb)
                   : fills_run(climb, count)))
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
    const int64_t *progress;
};

static bool has_risen(const struct group_copy *group, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (group->history[i] > 0)
            return group->original->source.status != STATUS_KEPT;
    return false;
}

/* Growth is judged on tensors where they are known, and otherwise on their cache. */
static bool is_judged(const struct collector *collector, const struct group *group) {
    if (group->traits & INSIDE_POOL)
        return has_tensors(collector, group->source.device);
    return !(group->attribution.is_for_cache && group->traits & ON_DEVICE &&
             has_tensors(collector, group->source.device));
}

/* Joins rows by the user's line, since one retained autograd graph holds tensors from every layer
 * of a model. `rows` has the largest first. */
static void add_by_line(struct collector *collector, const struct growth_row *rows, size_t count) {
    const int64_t least_bytes = MIB;
    struct line {
        struct growth_row row;
        int64_t largest_part;
    };
    LIST(struct line) lines = {0};
    for (const struct growth_row *part = rows; part < rows + count; part++) {
        uint64_t key[] = {line_key_of(&part->at), (uint64_t)part->device};
        struct line *line = LIST_AT(collector->arena, lines, key, sizeof key);
        if (!line->row.kind) {
            *line = (struct line){*part, part->bytes};
            continue;
        }
        line->row.bytes += part->bytes;
        line->row.count += part->count;
        line->row.per_minute += part->per_minute;
    }
    LIST_EACH (line, lines) {
        const char *inner = package_line_of(collector, &line->row.at);
        if (inner && 2 * line->largest_part >= line->row.bytes)
            line->row.inside = inner;
        if (line->row.bytes >= least_bytes)
            *LIST_ADD(collector->arena, collector->report->growth) = line->row;
    }
}

void collect_growth(struct collector *collector) {
    struct arena *arena = collector->arena;
    struct report *report = collector->report;
    LIST(struct candidate) candidates = {0};
    LIST_EACH (group, collector->groups) {
        if (!has_risen(group, collector->history_length) || !is_judged(collector, group->original))
            continue;
        struct leak_row row = row_of_group(collector, group->original);
        uintptr_t key[] = {(uintptr_t)row.at.stack.items, (uintptr_t)row.kind, row.owner,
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
        candidate->progress = group->progress;
        candidate->row.count += group->most_live.count;
        for (size_t i = 0; i < collector->history_length; i++)
            candidate->history[i] += group->history[i];
    }
    LIST(struct growth_row) of_tensors = {0};
    LIST_EACH (candidate, candidates) {
        candidate->row.per_minute =
            growth_per_minute(candidate->history, collector->history_length,
                              report->history_spacing_ns, candidate->progress);
        if (candidate->row.per_minute == 0)
            continue;
        if (candidate->progress)
            *LIST_ADD(arena, of_tensors) = candidate->row;
        else
            *LIST_ADD(arena, report->growth) = candidate->row;
    }
    LIST_SORT_BY(arena, of_tensors, bytes, descending);
    add_by_line(collector, of_tensors.items, of_tensors.count);
}
