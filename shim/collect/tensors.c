/* Which lines' tensors were live at each device's peak, and are now. */
#include "base/hash.h"
#include "collect/collect.h"
#include "record/announced.h"

#include <sys/param.h>

enum { MOST_ROWS = 256 };

bool has_tensors(const struct collector *collector, int64_t device) {
    LIST_EACH (row, collector->report->devices)
        if (row->index == device && row->tensors)
            return true;
    return false;
}

struct line {
    struct tensor_row row;
    int64_t largest_part;
};
typedef LIST(struct line) tensor_lines;

static void add_amounts(struct tensor_row *sum, const struct tensor_row *part) {
    sum->peak_bytes += part->peak_bytes;
    sum->peak_count += part->peak_count;
    sum->live_bytes += part->live_bytes;
    sum->live_count += part->live_count;
    sum->count += part->count;
}

static void add_group(struct collector *collector, tensor_lines *lines,
                      const struct group_copy *group) {
    const struct source *source = &group->original->source;
    const struct location *at = locate(collector, source->stack);
    const char *inside = package_line_of(collector, at);
    uint64_t key[] = {line_key_of(at), inside ? hash_bytes(inside, strlen(inside)) : 0,
                      (uintptr_t)source->call, (uint64_t)source->device, source->status};
    struct line *line = LIST_AT(collector->arena, *lines, key, sizeof key);
    int64_t part = MAX(group->at_peak.bytes, group->live.bytes);
    if (!line->row.pool)
        line->row = (struct tensor_row){source->call, inside, source->device,
                                        .backward = source->status == STATUS_BACKWARD};
    if (part > line->largest_part) {
        line->largest_part = part;
        line->row.at = *at;
    }
    add_amounts(&line->row, &(struct tensor_row){.peak_bytes = group->at_peak.bytes,
                                                 .peak_count = group->at_peak.count,
                                                 .live_bytes = group->live.bytes,
                                                 .live_count = group->live.count,
                                                 .count = group->allocations});
}

static int by_size(const void *left, const void *right) {
    const struct tensor_row *a = left, *b = right;
    return larger_first(MAX(a->peak_bytes, a->live_bytes), MAX(b->peak_bytes, b->live_bytes));
}

static void note_doubts(struct collector *collector) {
    if (!tensors_are_believed())
        add_note(collector, NOTE_LIMIT,
                 "This PyTorch's own total of tensor memory differs from what it announced, so its "
                 "memory shows as segments.");
    else if (announced.lost_forward_line && !announced.found_forward_line &&
             collector->report->tensors.count)
        add_note(
            collector, NOTE_LIMIT,
            "The forward lines of this PyTorch's backward pass could not be found, so what that "
            "pass did has no line.");
}

/* Past the cap, a device's lines are one row without a place, so that the rows still add up. */
void collect_tensors(struct collector *collector) {
    tensor_lines lines = {0};
    LIST_EACH (group, collector->groups)
        if (group->original->traits & INSIDE_POOL &&
            has_tensors(collector, group->original->source.device))
            add_group(collector, &lines, group);
    LIST_SORT(collector->arena, lines, by_size);
    LIST_EACH (line, lines) {
        if (line->largest_part == 0)
            continue;
        bool is_rest = line - lines.items >= MOST_ROWS;
        int64_t key[] = {is_rest ? -1 : line - lines.items, line->row.device};
        struct tensor_row *row =
            LIST_AT(collector->arena, collector->report->tensors, key, sizeof key);
        if (!is_rest) {
            *row = line->row;
            continue;
        }
        row->pool = line->row.pool;
        row->device = line->row.device;
        add_amounts(row, &line->row);
    }
    note_doubts(collector);
}
