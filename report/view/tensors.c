/* Which lines' tensors held the memory. */
#include "report/kinds.h"
#include "report/summary.h"
#include "report/view/folding.h"
#include "report/view/sections.h"

leak_list tensors_as_blocks(struct arena *arena, const struct report *report, bool at_peak) {
    leak_list blocks = {0};
    LIST_EACH (row, report->tensors) {
        const char *pass = row->backward ? "the backward pass" : NULL;
        struct leak_row block = {.kind = kinds[KIND_TENSOR].name,
                                 .holder = row->pool,
                                 .via = pass && row->inside
                                            ? arena_printf(arena, "%s of %s", pass, row->inside)
                                        : pass ? pass
                                               : row->inside,
                                 .call = pass ? "backward" : row->pool,
                                 .bytes = at_peak ? row->peak_bytes : row->live_bytes,
                                 .count = at_peak ? row->peak_count : row->live_count,
                                 .device = row->device,
                                 .driver_bytes = UNKNOWN,
                                 .at = row->at,
                                 .processes = row->processes};
        if (block.bytes > 0)
            *LIST_ADD(arena, blocks) = block;
    }
    LIST_SORT_BY(arena, blocks, bytes, descending);
    return blocks;
}

static void add_blocks(struct view *view, struct section *section, bool at_peak) {
    leak_list blocks = tensors_as_blocks(view->arena, view->report, at_peak);
    const int64_t smallest_share = 1000;
    LIST_EACH (block, blocks) {
        if (block->bytes < blocks.items->bytes / smallest_share)
            section->omitted++;
        else
            add_leak(view, section, block);
    }
    tell_rows_apart(view, section);
}

static const char *describe_totals(const struct view *view, const struct device_row *device) {
    const struct tensor_totals *totals = device->tensors;
    int64_t unused =
        bounded_sum(or_zero(totals->reserved_at_peak_bytes), -or_zero(totals->peak_bytes));
    struct text text = {.arena = view->arena};
    text_printf(&text, "device %lld: %s in all", (long long)or_zero(device->index),
                format_bytes(or_zero(totals->peak_bytes)).text);
    if (unused > 0)
        text_printf(&text, ", beside %s that the cache had reserved and did not use",
                    format_bytes(unused).text);
    return text.data;
}

void add_tensors(struct view *view) {
    enum { MOST_DEVICES = 4 };
    const struct report *report = view->report;
    bool is_running = false;
    LIST_EACH (process, processes_of(report))
        is_running |= process->ending == ENDING_RUNNING;
    if (is_running)
        add_blocks(view, add_section(view, "tensors-now", "Tensors now", SECTION_PLAIN), false);
    struct section *peak = add_section(view, "tensors", "Tensors at their peak", SECTION_PLAIN);
    add_blocks(view, peak, true);
    LIST_EACH (device, report->devices)
        if (device->tensors && peak->remarks.count < MOST_DEVICES)
            LIST_ADD(view->arena, peak->remarks)->text = describe_totals(view, device);
    if (report->processes.count > 1 && peak->rows.count)
        LIST_ADD(view->arena, peak->remarks)->text = "Each line shows the most of any process.";
}
