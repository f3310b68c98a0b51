/* Stacks as flame-graph tools read them: "outer;inner BYTES", one a line. */
#include "formats/formats.h"
#include "report/names.h"
#include "report/summary.h"
#include "report/view/sections.h"

static void add_name(struct text *out, const char *name, const char *after) {
    size_t start = out->length;
    text_add(out, name);
    for (char *at = out->data + start; (at = strchr(at, ';'));)
        *at = ':';
    text_add(out, after);
}

static void add_frame(struct text *out, const struct frame *frame) {
    struct frame plain = *frame;
    plain.inlined = false;
    /* Offsets would split a library's function into a box for each call in it. */
    if (frame->function && !frame->file && !frame->user)
        add_name(out, shown(out->arena, short_function_name(out->arena, frame->function)), ";");
    else
        add_name(out, describe_frame(out->arena, &plain), ";");
}

static void add_row(struct text *out, const char *root, const struct leak_row *row) {
    if (row->bytes <= 0)
        return;
    text_add(out, root);
    for (size_t i = row->at.stack.count; i-- > 0;)
        add_frame(out, &row->at.stack.items[i]);
    add_name(out, shown(out->arena, row->call ? row->call : row->kind), "");
    text_printf(out, " %lld\n", (long long)row->bytes);
}

void write_folded_peak(struct text *out, const struct report *report) {
    LIST_EACH (device, report->devices) {
        const char *root =
            arena_printf(out->arena, "device %lld;", (long long)or_zero(device->index));
        LIST_EACH (row, device->at_peak)
            add_row(out, root, row);
        if (device->at_peak_omitted_bytes > 0)
            text_printf(out, "%sother stacks %lld\n", root,
                        (long long)device->at_peak_omitted_bytes);
    }
}

void write_folded_leaks(struct text *out, const struct report *report) {
    LIST_EACH (leak, report->leaks)
        if (leak->owner == OWNER_PROGRAM && kind_has_memory(leak->kind))
            add_row(out, "", leak);
}

void write_folded_tensors(struct text *out, const struct report *report) {
    leak_list blocks = tensors_as_blocks(out->arena, report, true);
    LIST_EACH (block, blocks)
        add_row(out, "", block);
}
