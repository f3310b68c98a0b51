/* Each device's memory. */
#include "report/summary.h"
#include "report/view/folding.h"
#include "report/view/sections.h"

enum { PEAK_STACKS_SHOWN = 3 };

bool ran_out_on(const struct error_row *error, const struct device_row *device) {
    return error->out_of_memory && device->index != UNKNOWN &&
           error->out_of_memory->device == device->index;
}

static void add_peak(const struct view *view, struct row *row, const struct device_row *device) {
    struct arena *arena = view->arena;
    struct section *all = add_list(
        view, row, (struct section){.title = "the stacks in full", .kind = SECTION_FOLDED});
    LIST_EACH (held, device->at_peak) {
        struct leak_row *copy = arena_copy(arena, held, sizeof *held);
        copy->device = UNKNOWN; /* the device's own row names it, and its processes */
        copy->processes.count = 0;
        add_leak(view, all, copy);
    }
    tell_rows_apart(view, all);
    for (size_t i = 0; i < device->at_peak.count && i < PEAK_STACKS_SHOWN; i++) {
        const struct leak_row *held = &device->at_peak.items[i];
        const struct row *full = i < all->rows.count ? &all->rows.items[i] : NULL;
        const char *label = arena_printf(
            arena, "%10s of the peak%s%s at", format_bytes(or_zero(held->bytes)).text,
            held->via ? " via " : "", held->via ? shown(arena, describe_via(arena, held)) : "");
        /* Its last place is the one that tells it from the others. */
        const struct location *at =
            full ? full->details.items[full->details.count - 1].at : &held->at;
        add_place(view, row, label, at)->is_charted = true;
    }
}

static void add_share(struct text *shares, const char *name, int64_t bytes) {
    text_add_item(shares, shown(shares->arena, name));
    text_printf(shares, " %s", format_bytes(or_zero(bytes)).text);
}

static void add_breakdowns(const struct view *view, struct row *row,
                           const struct device_row *device) {
    struct text kinds = {.arena = view->arena}, holders = kinds;
    LIST_EACH (kind, device->kinds)
        if (kind_has_memory(kind->kind))
            add_share(&kinds, kind->kind, kind->peak_bytes);
    LIST_EACH (holder, device->holders)
        add_share(&holders, holder->name, holder->peak_bytes);
    if (kinds.length && (device->kinds.count > 1 || !starts_with(kinds.data, "device")))
        add_sentence(view, row, "peak by kind:  ", kinds.data);
    if (holders.length && (device->holders.count > 1 || !starts_with(holders.data, "program")))
        add_sentence(view, row, "peak by owner: ", holders.data);
}

static struct row row_of_device(const struct view *view, const struct device_row *device) {
    struct arena *arena = view->arena;
    struct row row = {
        .label = "on no device", .processes = tag_of(view, device->processes), .device = device};
    if (device->index != UNKNOWN)
        row.label = arena_printf(arena, "device %lld: peak %s", (long long)device->index,
                                 format_bytes(or_zero(device->peak_bytes)).text);
    if (device->total_bytes != UNKNOWN)
        row.text = arena_printf(arena, " of %s", format_bytes(device->total_bytes).text);
    LIST_EACH (error, view->report->errors)
        if (ran_out_on(error, device))
            row.warning = "out of memory";
    add_peak(view, &row, device);
    add_breakdowns(view, &row, device);
    const char *reasons = "contexts, code, pool reserves, rounding, other processes";
    if (device->unexplained_bytes > 0)
        add_sentence(view, &row, NULL,
                     arena_printf(arena, "%s more was in use: %s",
                                  format_bytes(device->unexplained_bytes).text, reasons));
    const struct context_row *context = device->first_context;
    if (context)
        add_place(view, &row,
                  arena_printf(arena, "first context by %s in thread %lld at",
                               shown(arena, context->call), (long long)or_zero(context->thread)),
                  &context->at);
    return row;
}

void add_memory(struct view *view) {
    struct section *memory = add_section(view, "memory", "Memory", SECTION_PLAIN);
    LIST_EACH (device, view->report->devices)
        if (admit_row(view, memory))
            *LIST_ADD(view->arena, memory->rows) = row_of_device(view, device);
}
