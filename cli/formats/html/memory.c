/* Each device's memory, and what was kept without being leaked. */
#include "formats/html/markup.h"
#include "report/summary.h"

enum { DEVICES_IN_VIEW = 2 };

struct ranked_device {
    const struct device_row *row;
    bool ran_out;
};

static bool ran_out(const struct report *report, const struct device_row *device) {
    LIST_EACH (error, report->errors)
        if (ran_out_on(error, device))
            return true;
    return false;
}

static int by_interest(const void *left, const void *right) {
    const struct ranked_device *a = left, *b = right;
    int order = larger_first(a->ran_out, b->ran_out);
    return order ? order : larger_first(a->row->peak_bytes, b->row->peak_bytes);
}

static void add_summary(const struct writer *writer, const struct ranked_device *ranked) {
    const struct device_row *device = ranked->row;
    if (device->index == UNKNOWN)
        MARKUP(writer, "<b>On no device</b>");
    else
        MARKUP(writer, "<b>Device {}: peak {}</b>", as_integer(writer, device->index),
               as_bytes(writer, device->peak_bytes));
    if (device->total_bytes != UNKNOWN)
        MARKUP(writer, " of {}", as_bytes(writer, device->total_bytes));
    if (device->name)
        MARKUP(writer, " <span class=\"quiet\" title=\"{}\">{}</span>", device->uuid, device->name);
    if (ranked->ran_out)
        MARKUP(writer, " <span class=\"tag alarm\">out of memory</span>");
    add_processes(writer, device->processes);
}

static void add_facts(const struct writer *writer, const struct device_row *device) {
    struct text kinds = {.arena = writer->out->arena};
    bool only_device = true;
    LIST_EACH (kind, device->kinds) {
        if (!kind_has_memory(kind->kind))
            continue;
        only_device &= same_text(kind->kind, "device");
        text_printf(&kinds, "%s%s %s", kinds.length ? ", " : "", kind->kind,
                    as_bytes(writer, kind->peak_bytes));
    }
    if (!only_device)
        MARKUP(writer, "<p class=\"quiet\">Peak by kind: {}.</p>\n", kinds.data);
    if (device->unexplained_bytes > 0)
        MARKUP(writer,
               "<p class=\"quiet\">{} more was in use: contexts, code, pool reserves, rounding, "
               "other processes.</p>\n",
               as_bytes(writer, device->unexplained_bytes));
    if (device->first_context)
        add_location(writer,
                     arena_printf(writer->out->arena, "First context by %s in thread %s at",
                                  shown(writer, device->first_context->call),
                                  as_integer(writer, device->first_context->thread)),
                     &device->first_context->at);
}

/* With many devices, only those in view list their stacks, which would be most of the page. */
static void add_device(const struct writer *writer, const void *row, bool in_view) {
    const struct ranked_device *ranked = row;
    const struct device_row *device = ranked->row;
    MARKUP(writer, "<details class=\"device\"{}><summary>", in_view ? " open" : "");
    add_summary(writer, ranked);
    MARKUP(writer, "</summary>\n");
    add_chart(writer, device);
    add_flame_graph(writer, device);
    if (in_view && device->at_peak.count) {
        MARKUP(writer, "<details class=\"more\"><summary>The stacks in full</summary>\n");
        ADD_ROWS(writer, device->at_peak, add_blocks);
        MARKUP(writer, "</details>\n");
    }
    add_facts(writer, device);
    MARKUP(writer, "</details>\n");
}

static void add_folded_device(const struct writer *writer, const void *row) {
    add_device(writer, row, false);
}

static void add_kept(const struct writer *writer) {
    leak_list kept = {0};
    double bytes = 0;
    LIST_EACH (leak, writer->report->leaks)
        if (!same_text(leak->owner, "program") && !has_no_owner(leak))
            *LIST_ADD(writer->out->arena, kept) = *leak;
    LIST_EACH (row, writer->report->kept)
        *LIST_ADD(writer->out->arena, kept) = *row;
    LIST_EACH (row, kept)
        bytes += kind_has_memory(row->kind) && row->bytes > 0 ? (double)row->bytes : 0;
    if (kept.count == 0)
        return;
    MARKUP(writer,
           "<details id=\"kept\" class=\"device\"><summary><b>Kept, not leaked: {}</b> that "
           "is not the program's, or is kept on purpose</summary>\n",
           as_bytes(writer, bytes < 0x1p63 ? (int64_t)bytes : UNKNOWN));
    ADD_ROWS(writer, kept, add_blocks);
    MARKUP(writer, "</details>\n");
}

void add_memory(const struct writer *writer) {
    const struct report *report = writer->report;
    LIST(struct ranked_device) devices = {0};
    LIST_EACH (device, report->devices)
        *LIST_ADD(writer->out->arena, devices) =
            (struct ranked_device){device, ran_out(report, device)};
    LIST_SORT(writer->out->arena, devices, by_interest);
    if (devices.count == 0)
        return;
    open_section(writer, "memory", "Memory");
    for (size_t i = 0; i < DEVICES_IN_VIEW && devices.count; i++, devices.count--)
        add_device(writer, devices.items++, true);
    ADD_ROWS(writer, devices, add_folded_device);
    add_kept(writer);
    close_section(writer);
}
