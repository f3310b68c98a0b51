/* Each device's memory. */
#include "report/kinds.h"
#include "report/summary.h"
#include "report/view/folding.h"
#include "report/view/sections.h"

#include <sys/param.h>

enum { PEAK_STACKS_SHOWN = 3 };

bool ran_out_on(const struct error_row *error, const struct device_row *device) {
    return error->out_of_memory && device->index != UNKNOWN &&
           error->out_of_memory->device == device->index;
}

/* Tensors are shown in place of their cache, since the line that made a cache grow is seldom the
 * one to blame. */
static bool is_shown_as_tensors(const struct report *report, const struct leak_row *held) {
    LIST_EACH (row, report->tensors)
        if (same_text(row->pool, held->holder))
            return true;
    return false;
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
        if (is_shown_as_tensors(view->report, held))
            continue;
        const struct row *full = i < all->rows.count ? &all->rows.items[i] : NULL;
        const char *label = arena_printf(
            arena, "%10s of the peak%s%s at", format_bytes(or_zero(held->bytes)).text,
            held->via ? " via " : "", held->via ? shown(arena, describe_via(arena, held)) : "");
        /* A row's last place is the one that tells it from the other rows. */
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
    struct text by_kind = {.arena = view->arena}, holders = by_kind;
    LIST_EACH (kind, device->kinds)
        if (kind_has_memory(kind->kind))
            add_share(&by_kind, kind->kind, kind->peak_bytes);
    LIST_EACH (holder, device->holders)
        add_share(&holders, holder->name, holder->peak_bytes);
    if (by_kind.length && (device->kinds.count > 1 || !starts_with(by_kind.data, "device")))
        add_sentence(view, row, "peak by kind:  ", by_kind.data);
    if (holders.length && (device->holders.count > 1 || !starts_with(holders.data, "program")))
        add_sentence(view, row, "peak by owner: ", holders.data);
}

static void add_part(struct text *parts, const char *name, const char *mark, int64_t bytes) {
    if (bytes <= 0)
        return;
    text_add_item(parts, name);
    text_printf(parts, " %s%s", mark, format_bytes(bytes).text);
}

bool has_managed_memory(const struct device_row *device) {
    LIST_EACH (kind, device->kinds)
        if (same_text(kind->kind, kinds[KIND_MANAGED].name) && kind->live_bytes > 0)
            return true;
    return false;
}

static void add_balance(const struct view *view, struct row *row, const struct device_row *device) {
    const struct balance_row *balance = device->balance;
    struct text parts = {.arena = view->arena};
    /* The driver counts managed pages on a device, but not as any process's. */
    const char *others =
        has_managed_memory(device) ? "managed memory and other processes" : "other processes";
    add_part(&parts, "allocations", "", balance->allocated_bytes);
    add_part(&parts, "their rounding", "~", balance->rounding_bytes);
    add_part(&parts, "pool reserves", "", balance->pool_reserve_bytes);
    add_part(&parts, "code and graphs", "~", balance->driver_objects_bytes);
    add_part(&parts, "local memory", "~", balance->local_memory_bytes);
    add_part(&parts, "contexts", "~", balance->context_bytes);
    add_part(&parts, others, "", balance->other_processes_bytes);
    add_part(&parts,
             balance->other_processes_bytes == UNKNOWN
                 ? arena_printf(view->arena, "%s or unexplained", others)
                 : "unexplained",
             "", balance->rest_bytes);
    if (parts.length)
        add_sentence(view, row, NULL,
                     arena_printf(view->arena, "%s in use at the end: %s",
                                  format_bytes(or_zero(device->used_bytes)).text, parts.data));
}

const char *describe_peak(struct arena *arena, const struct device_row *devices, size_t count) {
    int64_t on_device = 0, elsewhere[KIND_COUNT] = {0};
    for (const struct device_row *device = devices; device < devices + count; device++) {
        on_device = MAX(on_device, device->peak_bytes);
        LIST_EACH (row, device->kinds) {
            const struct kind_facts *kind = kind_named(row->kind);
            if (kind && (kind->traits & (IS_MEMORY | ON_DEVICE)) == IS_MEMORY)
                elsewhere[kind - kinds] = MAX(elsewhere[kind - kinds], row->peak_bytes);
        }
    }
    struct text peaks = {.arena = arena};
    if (on_device > 0)
        text_add_item(&peaks, format_bytes(on_device).text);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (elsewhere[kind] > on_device)
            text_add_item(&peaks, arena_printf(arena, "%s %s", format_bytes(elsewhere[kind]).text,
                                               kinds[kind].name));
    return arena_printf(arena, "peak %s", peaks.length ? peaks.data : format_bytes(0).text);
}

static struct row row_of_device(const struct view *view, const struct device_row *device) {
    struct arena *arena = view->arena;
    struct row row = {
        .label = "on no device", .processes = tag_of(view, device->processes), .device = device};
    if (device->index != UNKNOWN)
        row.label =
            arena_printf(arena, "device %lld: %s", (long long)device->index,
                         device->peak_bytes > 0
                             ? arena_printf(arena, "peak %s", format_bytes(device->peak_bytes).text)
                             : describe_peak(arena, device, 1));
    if (device->total_bytes != UNKNOWN && (device->peak_bytes > 0 || device->kinds.count == 0))
        row.text = arena_printf(arena, " of %s", format_bytes(device->total_bytes).text);
    LIST_EACH (error, view->report->errors)
        if (ran_out_on(error, device))
            row.warning = "out of memory";
    add_peak(view, &row, device);
    add_breakdowns(view, &row, device);
    const char *reasons = "contexts, code, pool reserves, rounding, other processes";
    if (device->balance)
        add_balance(view, &row, device);
    else if (device->unexplained_bytes > 0)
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

/* Devices of one model that had the same peak, with the same holders. */
struct twins {
    const struct device_row *first;
    integer_list indices, processes;
};

static const char *likeness_of(const struct view *view, const struct device_row *device) {
    struct text key = {.arena = view->arena};
    bool stands_alone =
        view->report->process || device->index == UNKNOWN || device->peak_bytes <= 0;
    LIST_EACH (error, view->report->errors)
        stands_alone |= ran_out_on(error, device);
    text_printf(&key, "%p %s %lld %lld", stands_alone ? (const void *)device : NULL,
                shown(view->arena, device->name), (long long)device->total_bytes,
                (long long)device->peak_bytes);
    LIST_EACH (holder, device->holders)
        text_printf(&key, " %s %lld", shown(view->arena, holder->name),
                    (long long)holder->peak_bytes);
    return key.data;
}

static struct row row_of_twins(const struct view *view, struct twins *twins) {
    struct arena *arena = view->arena;
    struct row first = row_of_device(view, twins->first), row = first;
    if (twins->indices.count == 1)
        return row;
    sort_distinct(arena, &twins->indices);
    sort_distinct(arena, &twins->processes);
    row.label =
        arena_printf(arena, "devices %s, each: peak %s", describe_numbers(arena, twins->indices),
                     format_bytes(twins->first->peak_bytes).text);
    row.processes = tag_of(view, twins->processes);
    memset(&row.details, 0, sizeof row.details);
    add_sentence(view, &row, NULL,
                 arena_printf(arena, "on device %lld:", (long long)twins->first->index));
    LIST_EACH (detail, first.details)
        *LIST_ADD(arena, row.details) = *detail;
    return row;
}

void add_memory(struct view *view) {
    struct arena *arena = view->arena;
    struct section *memory = add_section(view, "memory", "Memory", SECTION_PLAIN);
    LIST(struct twins) all = {0};
    LIST_EACH (device, view->report->devices) {
        const char *key = likeness_of(view, device);
        struct twins *twins = LIST_AT(arena, all, key, strlen(key));
        twins->first = twins->first ? twins->first : device;
        *LIST_ADD(arena, twins->indices) = device->index;
        LIST_EACH (index, device->processes)
            *LIST_ADD(arena, twins->processes) = *index;
    }
    LIST_EACH (twins, all)
        if (admit_row(view, memory))
            *LIST_ADD(arena, memory->rows) = row_of_twins(view, twins);
}
