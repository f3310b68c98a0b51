/* The stacks whose live blocks or handles kept rising. */
#include "base/clock.h"
#include "collect/errors.h"
#include "record/errors.h"
#include "report/diagnosis/holders.h"
#include "report/diagnosis/shortages.h"

enum { FEWEST_RISES = 6, SECONDS_PER_MINUTE = 60 };
static const int64_t SHORTEST_SPAN = SECOND;

/* The lowest level between instant `at` and the peak. */
static int64_t floor_from(const int64_t *values, size_t at, size_t peak) {
    int64_t lowest = values[at];
    for (; at <= peak; at++)
        lowest = values[at] < lowest ? values[at] : lowest;
    return lowest;
}

/* A slope runs from the last instant with nothing live to the first at the highest level. */
struct slope {
    size_t start, peak;
};

static struct slope slope_of(const int64_t *values, size_t count) {
    struct slope slope = {0, 0};
    for (size_t i = 0; i < count; i++)
        slope.peak = values[i] > values[slope.peak] ? i : slope.peak;
    while (slope.start < slope.peak && floor_from(values, slope.start, slope.peak) == 0)
        slope.start++;
    return slope;
}

static bool fills_run(struct slope slope, size_t count) {
    size_t span = slope.peak - slope.start;
    return 3 * span >= count && 3 * (count - 1 - slope.peak) <= span;
}

/* A framework's progress is measured in tensors made, and not in time: loading a model, compiling
 * and shutting down take long and make few. */
static bool fills_work(struct slope slope, size_t count, const int64_t *progress) {
    int64_t during = progress[slope.peak] - progress[slope.start], all = progress[count];
    return (3 * during >= all || 3 * (slope.peak - slope.start) >= count) &&
           3 * (all - progress[slope.peak]) <= during;
}

/* The last third of the slope must stay above the first, since batches of changing size can look
 * like a slope by chance. */
static bool rises_throughout(const int64_t *values, struct slope slope) {
    size_t third = (slope.peak - slope.start + 1) / 3;
    int64_t late_floor = floor_from(values, slope.peak + 1 - third, slope.peak);
    for (size_t i = slope.start; i < slope.start + third; i++)
        if (values[i] >= late_floor)
            return false;
    return true;
}

/* `values` are levels at evenly spaced instants that cover the run. Returns the rise for each
 * minute, or 0 if they only warm up or swing. docs/method.md states the rule. */
static int64_t growth_per_minute(const int64_t *values, size_t count, int64_t spacing_ns,
                                 const int64_t *progress) {
    struct slope slope = slope_of(values, count);
    size_t start = slope.start, peak = slope.peak, span = peak - start;
    if (span < FEWEST_RISES || (int64_t)span * spacing_ns < SHORTEST_SPAN ||
        !(progress ? fills_work(slope, count, progress) && rises_throughout(values, slope)
                   : fills_run(slope, count)))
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
    const struct group_copy *largest;
    int64_t per_minute_at_shortage;
};

/* A cache of a limited set of keys fills ever more slowly. */
static bool keeps_its_pace(const int64_t *values, size_t count) {
    struct slope slope = slope_of(values, count);
    size_t third = (slope.peak - slope.start) / 3;
    return 4 * (values[slope.peak] - values[slope.peak - third]) >=
           values[slope.start + 2 * third] - values[slope.start + third];
}

/* Whether the job's steps were still adding blocks near its end, far beyond any earlier swing. */
static bool is_pile(const struct group_copy *group, int64_t share_since) {
    const struct climb *climb = &group->climb;
    return climb->steps >= FEWEST_RISES && climb->top.count >= 2 * climb->earlier_count &&
           climb_is_recent(climb, LOAD(job_progress), share_since) &&
           !climb_has_levelled(climb, group->allocations);
}

/* A pile that began late is too short a part of the history, so it needs more proof. */
static bool is_late_pile(const struct group_copy *group) {
    enum { FEWEST_ROUNDS = 32, SHARE_OF_LAUNCHES = 20, SHARE_SINCE = 10 };
    const struct climb *climb = &group->climb;
    return is_pile(group, SHARE_SINCE) && climb->rounds >= FEWEST_ROUNDS &&
           climb->top.time_ns - climb->start.time_ns >= SHORTEST_SPAN &&
           launches_between(climb->start.progress, climb->top.progress) >=
               launches_between(0, LOAD(job_progress)) / SHARE_OF_LAUNCHES;
}

/* Without a round of the job between them, tensors may be a model's layers as they are made. They
 * may be those layers' activations too, unless they outnumber the weights, which are older. */
static bool may_be_of_layers(const struct collector *collector, const struct candidate *candidate) {
    const struct group_copy *group = candidate->largest;
    if (group->climb.rounds >= FEWEST_RISES)
        return false;
    if (!is_inside_function(&candidate->row.at, "forward"))
        return is_inside_function(&candidate->row.at, "__init__");
    int64_t older = 0;
    LIST_EACH (other, collector->groups)
        if (other->progress == group->progress &&
            other->climb.top.progress <= group->climb.start.progress)
            older += other->at_peak.count;
    return group->climb.top.count <= older;
}

static void judge(const struct collector *collector, struct candidate *candidate) {
    enum { SHARE_SINCE = 3 };
    const struct group_copy *group = candidate->largest;
    struct growth_row *row = &candidate->row;
    row->per_minute = candidate->per_minute_at_shortage;
    if (row->per_minute)
        return;
    row->per_minute = growth_per_minute(candidate->history, collector->history_length,
                                        collector->report->history_spacing_ns, group->progress);
    if (!row->per_minute && is_late_pile(group))
        row->per_minute =
            climb_per_minute(&group->climb, group->original->traits & (IS_MEMORY | INSIDE_POOL));
    row->settled = !row->per_minute || !is_pile(group, SHARE_SINCE) ||
                   may_be_of_layers(collector, candidate) ||
                   !keeps_its_pace(candidate->history, collector->history_length);
}

static uintptr_t *rate_of(struct arena *arena, struct arena_map *rates, const struct group *group) {
    return arena_map_at(arena, rates, &group, sizeof(void *));
}

/* The rate of each group that was piling up at a shortage which no retry overcame. */
static struct arena_map piles_at_shortages(struct collector *collector) {
    struct arena_map rates = {0};
    INTERN_EACH (const struct failure, failure, error_table) {
        if (LOAD(failure->count) <= LOAD(failure->retries_succeeded))
            continue;
        struct shortage shortage;
        copy_diagnosis(collector, failure, &shortage);
        for (size_t i = 0; i < shortage.share_count; i++)
            if (shortage.shares[i].per_minute)
                *rate_of(collector->arena, &rates, shortage.shares[i].group) =
                    (uintptr_t)shortage.shares[i].per_minute;
    }
    return rates;
}

static bool has_risen(const struct group_copy *group, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (group->history[i] > 0)
            return true;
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
        uint64_t key[] = {line_key_of(&part->at), (uint64_t)part->device, part->settled};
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
    struct arena_map rates = piles_at_shortages(collector);
    LIST_EACH (group, collector->groups) {
        int64_t at_shortage = (int64_t)*rate_of(arena, &rates, group->original);
        if (!(at_shortage || has_risen(group, collector->history_length)) ||
            group->original->source.status == STATUS_KEPT || !is_judged(collector, group->original))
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
        if (!candidate->largest || group->most_live.count > candidate->largest->most_live.count)
            candidate->largest = group;
        candidate->per_minute_at_shortage += at_shortage;
        candidate->row.count += group->most_live.count;
        for (size_t i = 0; i < collector->history_length; i++)
            candidate->history[i] += group->history[i];
    }
    LIST(struct growth_row) of_tensors = {0};
    LIST_EACH (candidate, candidates) {
        judge(collector, candidate);
        if (candidate->row.per_minute == 0)
            continue;
        if (candidate->largest->progress)
            *LIST_ADD(arena, of_tensors) = candidate->row;
        else
            *LIST_ADD(arena, report->growth) = candidate->row;
    }
    LIST_SORT_BY(arena, of_tensors, bytes, descending);
    add_by_line(collector, of_tensors.items, of_tensors.count);
}

void collect_remedies(struct collector *collector) {
    const error_list lists[] = {collector->report->errors, collector->report->probes};
    for (size_t i = 0; i < LENGTH(lists); i++)
        LIST_EACH (error, lists[i])
            if (error->reason)
                error->remedy = shortage_cure(collector->arena, collector->report, error);
}
