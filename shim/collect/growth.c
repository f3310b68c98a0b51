/* The stacks whose live blocks or handles kept rising. */
#include "collect/collect.h"
#include "collect/growth_rule.h"

struct candidate {
    struct leak_row row;
    struct amount most;
    int64_t history[SERIES_LENGTH];
};

static bool has_risen(const struct group_copy *group, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (group->history[i] > 0)
            return group->original->source.standing != STANDING_KEPT;
    return false;
}

// NOLINTBEGIN(clang-analyzer-core.NullDereference): a position is set only once its item exists
static void add_group(struct candidate *candidate, const struct group_copy *group, size_t length) {
    for (size_t i = 0; i < length; i++)
        candidate->history[i] += group->history[i];
    candidate->most.bytes += group->most_live.bytes;
    candidate->most.count += group->most_live.count;
}
// NOLINTEND(clang-analyzer-core.NullDereference)

void collect_growth(struct collector *collector) {
    struct arena *arena = collector->arena;
    struct report *report = collector->report;
    struct arena_map positions = {0};
    LIST(struct candidate) candidates = {0};
    LIST_EACH (group, collector->groups) {
        if (!has_risen(group, collector->history_length))
            continue;
        struct leak_row row = row_of_group(collector, group->original);
        uintptr_t key[] = {(uintptr_t)row.at.stack.items, (uintptr_t)row.kind, (uintptr_t)row.owner,
                           (uintptr_t)row.device};
        uintptr_t *position = arena_map_at(arena, &positions, key, sizeof key);
        if (*position == 0) {
            LIST_ADD(arena, candidates)->row = row;
            *position = candidates.count;
        }
        add_group(&candidates.items[*position - 1], group, collector->history_length);
    }
    LIST_EACH (candidate, candidates) {
        const struct leak_row *row = &candidate->row;
        int64_t rate = growth_per_minute(candidate->history, collector->history_length,
                                         report->history_spacing_ns);
        if (rate > 0)
            *LIST_ADD(arena, report->growth) = (struct growth_row){.kind = row->kind,
                                                                   .owner = row->owner,
                                                                   .via = row->via,
                                                                   .bytes = candidate->most.bytes,
                                                                   .count = candidate->most.count,
                                                                   .device = row->device,
                                                                   .per_minute = rate,
                                                                   .at = row->at};
    }
}
