/* Leaks, growth and each device's memory. */
#include "report/kinds.h"
#include "report/summary.h"
#include "report/text/writer.h"

enum { FRAMES_SHOWN = 4, PEAK_HOLDERS_SHOWN = 3 };

const char *describe_amount(const struct writer *writer, const char *kind, int64_t bytes,
                            int64_t count) {
    struct arena *arena = writer->out->arena;
    count = or_zero(count);
    if (kind_has_memory(kind))
        return arena_printf(arena, "%s of %s memory in %s block%s",
                            format_bytes(or_zero(bytes)).text, kind, format_count(count).text,
                            plural(count));
    const char *noun = kind_named(kind) ? kind_named(kind)->noun : shown(writer, kind);
    return arena_printf(arena, "%s %s%s%s%s", format_count(count).text, noun, plural(count),
                        bytes > 0 ? " of " : "", bytes > 0 ? format_bytes(bytes).text : "");
}

const char *describe_via(const struct writer *writer, const struct leak_row *row) {
    if (!row->via)
        return NULL;
    if (!same_text(row->owner, "framework") || !row->holder || same_text(row->holder, row->via))
        return row->via;
    return arena_printf(writer->out->arena, "%s for %s", row->holder, row->via);
}

static void write_source(const struct writer *writer, int64_t device, const char *via) {
    if (writer->report->devices.count > 1 && device != UNKNOWN)
        text_printf(writer->out, " on device %lld", (long long)device);
    if (via)
        text_printf(writer->out, ", via %s", shown(writer, via));
}

void write_leak(const struct writer *writer, const struct leak_row *leak) {
    text_printf(writer->out, "  %s", describe_amount(writer, leak->kind, leak->bytes, leak->count));
    write_source(writer, leak->device, describe_via(writer, leak));
    text_printf(writer->out, "%s%s\n", same_text(leak->until, "reset") ? ", until a reset" : "",
                which_processes(writer, leak->processes));
    write_location(writer, "at", &leak->at, FRAMES_SHOWN);
}

static bool is_programs_and_live(const struct leak_row *leak) {
    return same_text(leak->owner, "program") && same_text(leak->until, "now");
}

static void write_blocks(const struct writer *writer, const char *title,
                         bool (*belongs)(const struct leak_row *)) {
    LIST(const struct leak_row *) rows = {0};
    LIST_EACH (leak, writer->report->leaks)
        if (belongs(leak))
            *LIST_ADD(writer->out->arena, rows) = leak;
    if (rows.count)
        write_heading(writer, title);
    for (size_t i = 0; i < rows.count && row_fits(writer, i, rows.count); i++)
        write_leak(writer, rows.items[i]);
}

static void write_growth(const struct writer *writer) {
    const struct report *report = writer->report;
    if (report->growth.count)
        write_heading(writer, "Growth");
    for (size_t i = 0; i < report->growth.count && row_fits(writer, i, report->growth.count); i++) {
        const struct growth_row *row = &report->growth.items[i];
        struct figure rate =
            (kind_has_memory(row->kind) ? format_bytes : format_count)(or_zero(row->per_minute));
        text_printf(writer->out, "  rose by %s a minute, to %s", rate.text,
                    describe_amount(writer, row->kind, row->bytes, row->count));
        write_source(writer, row->device, row->via);
        text_printf(writer->out, "%s\n", which_processes(writer, row->processes));
        write_location(writer, "at", &row->at, FRAMES_SHOWN);
    }
}

void write_leaks(const struct writer *writer) {
    write_blocks(writer, "Leaks", is_programs_leak);
    write_growth(writer);
    write_blocks(writer, "Live now", is_programs_and_live);
    write_blocks(writer, "Not freed, owner unknown", has_no_owner);
}

struct keeper {
    const char *name;
    int64_t bytes, blocks, handles;
};
typedef LIST(struct keeper) keeper_list;

static void add_kept(struct arena *arena, keeper_list *keepers, const char *name,
                     const struct leak_row *row) {
    struct keeper *found = NULL;
    LIST_EACH (keeper, *keepers)
        found = same_text(keeper->name, name) ? keeper : found;
    found = found ? found : LIST_ADD(arena, *keepers);
    found->name = name;
    found->bytes += kind_has_memory(row->kind) ? or_zero(row->bytes) : 0;
    *(kind_has_memory(row->kind) ? &found->blocks : &found->handles) += or_zero(row->count);
}

static void write_kept(const struct writer *writer) {
    keeper_list keepers = {0};
    LIST_EACH (leak, writer->report->leaks)
        if (!same_text(leak->owner, "program") && !has_no_owner(leak))
            add_kept(writer->out->arena, &keepers,
                     leak->via ? describe_via(writer, leak) : leak->owner, leak);
    LIST_EACH (kept, writer->report->kept)
        add_kept(writer->out->arena, &keepers, "the program, on purpose", kept);
    if (keepers.count)
        write_heading(writer, "Kept, not leaked");
    for (size_t i = 0; i < keepers.count && row_fits(writer, i, keepers.count); i++) {
        const struct keeper *keeper = &keepers.items[i];
        text_printf(writer->out, "  %s:", shown(writer, keeper->name));
        if (keeper->blocks)
            text_printf(writer->out, " %s in %s block%s%s", format_bytes(keeper->bytes).text,
                        format_count(keeper->blocks).text, plural(keeper->blocks),
                        keeper->handles ? "," : "");
        if (keeper->handles)
            text_printf(writer->out, " %s handle%s", format_count(keeper->handles).text,
                        plural(keeper->handles));
        text_add(writer->out, "\n");
    }
}

static void write_peak_holders(const struct writer *writer, const struct device_row *device) {
    for (size_t i = 0; i < device->at_peak.count && i < PEAK_HOLDERS_SHOWN; i++) {
        const struct leak_row *row = &device->at_peak.items[i];
        write_location(writer,
                       arena_printf(writer->out->arena, "%10s of the peak%s%s at",
                                    format_bytes(or_zero(row->bytes)).text, row->via ? " via " : "",
                                    row->via ? shown(writer, describe_via(writer, row)) : ""),
                       &row->at, 1);
    }
}

static void write_breakdowns(const struct writer *writer, const struct device_row *device) {
    struct text by_kind = {.arena = writer->out->arena}, holders = by_kind;
    LIST_EACH (kind, device->kinds)
        if (kind_has_memory(kind->kind))
            text_printf(&by_kind, "%s%s %s", by_kind.length ? ", " : "", kind->kind,
                        format_bytes(or_zero(kind->peak_bytes)).text);
    LIST_EACH (holder, device->holders)
        text_printf(&holders, "%s%s %s", holders.length ? ", " : "", shown(writer, holder->name),
                    format_bytes(or_zero(holder->peak_bytes)).text);
    if (by_kind.length && (device->kinds.count > 1 || !starts_with(by_kind.data, "device")))
        write_wrapped(writer, "    peak by kind:  ", by_kind.data);
    if (holders.length && (device->holders.count > 1 || !starts_with(holders.data, "program")))
        write_wrapped(writer, "    peak by owner: ", holders.data);
}

static void write_device(const struct writer *writer, const struct device_row *device) {
    if (device->index == UNKNOWN)
        text_add(writer->out, "  on no device");
    else
        text_printf(writer->out, "  device %lld: peak %s", (long long)device->index,
                    format_bytes(or_zero(device->peak_bytes)).text);
    if (device->total_bytes != UNKNOWN)
        text_printf(writer->out, " of %s", format_bytes(device->total_bytes).text);
    text_printf(writer->out, "%s\n", which_processes(writer, device->processes));
    write_peak_holders(writer, device);
    write_breakdowns(writer, device);
    if (device->unexplained_bytes > 0)
        text_printf(writer->out,
                    "    %s more was in use: contexts, code, pool reserves, rounding, other "
                    "processes\n",
                    format_bytes(device->unexplained_bytes).text);
    if (device->first_context)
        write_location(writer,
                       arena_printf(writer->out->arena, "first context by %s in thread %lld at",
                                    shown(writer, device->first_context->call),
                                    (long long)or_zero(device->first_context->thread)),
                       &device->first_context->at, 1);
}

void write_memory(const struct writer *writer) {
    const struct report *report = writer->report;
    if (report->devices.count)
        write_heading(writer, "Memory");
    for (size_t i = 0; i < report->devices.count && row_fits(writer, i, report->devices.count); i++)
        write_device(writer, &report->devices.items[i]);
    write_kept(writer);
}
