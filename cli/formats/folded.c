#include "formats/folded.h"

#include "report/summary.h"
#include "report/text/writer.h"

static void add_name(struct text *out, const char *name, const char *after) {
    size_t start = out->length;
    text_add(out, name);
    for (char *at = out->data + start; (at = strchr(at, ';'));)
        *at = ':';
    text_add(out, after);
}

static void add_frame(const struct writer *writer, const struct frame *frame) {
    struct frame plain = *frame;
    plain.inlined = false;
    /* Offsets would split a library's function into a box for each call in it. */
    if (frame->function && !frame->file && !frame->user)
        add_name(writer->out,
                 shown(writer, short_function_name(writer->out->arena, frame->function)), ";");
    else
        add_name(writer->out, describe_frame(writer, &plain), ";");
}

static void add_row(const struct writer *writer, const char *root, const struct leak_row *row) {
    if (row->bytes <= 0)
        return;
    text_add(writer->out, root);
    for (size_t i = row->at.stack.count; i-- > 0;)
        add_frame(writer, &row->at.stack.items[i]);
    add_name(writer->out, shown(writer, row->call ? row->call : row->kind), "");
    text_printf(writer->out, " %lld\n", (long long)row->bytes);
}

void write_folded_peak(struct text *out, const struct report *report) {
    const struct writer writer = {.out = out, .report = report};
    LIST_EACH (device, report->devices) {
        const char *root =
            arena_printf(out->arena, "device %lld;", (long long)or_zero(device->index));
        LIST_EACH (row, device->at_peak)
            add_row(&writer, root, row);
        if (device->at_peak_omitted_bytes > 0)
            text_printf(out, "%sother stacks %lld\n", root,
                        (long long)device->at_peak_omitted_bytes);
    }
}

void write_folded_leaks(struct text *out, const struct report *report) {
    const struct writer writer = {.out = out, .report = report};
    LIST_EACH (leak, report->leaks)
        if (same_text(leak->owner, "program") && kind_has_memory(leak->kind))
            add_row(&writer, "", leak);
}
