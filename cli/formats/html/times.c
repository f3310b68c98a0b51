/* Kernels, copies and calls. */
#include "formats/html/markup.h"
#include "formats/views.h"

enum { TITLE_WIDTH = 80 };

struct time_row {
    const char *name, *detail, *total, *each;
    int64_t count;
    double share;              /* of the longest */
    const struct location *at; /* for kernels and graphs */
};
typedef LIST(struct time_row) time_list;

static void add_time_row(const struct writer *writer, const void *item) {
    const struct time_row *row = item;
    MARKUP(writer, "<div class=\"line\"><div class=\"name\">");
    if (row->at) {
        MARKUP(writer, "<details><summary>{}</summary><p><code>{}</code></p>",
               kernel_title(writer, row->name, TITLE_WIDTH), row->name);
        if (row->at->stack.count || row->at->site)
            add_location(writer, "at", row->at);
        MARKUP(writer, "</details>");
    } else {
        MARKUP(writer, "<p title=\"{}\">{} <span class=\"quiet\">{}</span></p>", row->name,
               row->name, row->detail);
    }
    MARKUP(writer,
           "</div><span>{}</span><span>{}</span><span>{}</span>"
           "<span class=\"bar\"><i style=\"width:{}%\"></i></span></div>\n",
           as_count(writer, row->count), row->total, row->each, as_decimal(writer, row->share));
}

static void add_table(const struct writer *writer, const char *title, time_list rows) {
    if (rows.count == 0)
        return;
    MARKUP(writer,
           "<div class=\"line heading\"><h3>{}</h3><span>calls</span><span>total</span>"
           "<span>each</span></div>\n",
           title);
    ADD_ROWS(writer, rows, add_time_row);
}

static struct time_row row_of_work(const struct writer *writer, const struct work_view *work,
                                   int64_t longest_ns) {
    struct arena *arena = writer->out->arena;
    const struct work_row *row = work->row;
    int64_t measured = row->count - (row->unmeasured > 0 ? row->unmeasured : 0);
    struct time_row line = {.name = work->name,
                            .detail = as_bytes(writer, row->bytes),
                            .total = "-",
                            .each = "-",
                            .count = row->count,
                            .share = percentage((double)row->gpu_ns, (double)longest_ns),
                            .at = work->is_transfer ? NULL : &row->at};
    if (row->gpu_ns == UNKNOWN || measured <= 0)
        return line;
    line.total =
        arena_printf(arena, "%s%s", row->estimated ? "~" : "", as_duration(writer, row->gpu_ns));
    line.each = row->bytes_per_second > 0
                    ? arena_text(arena, format_rate(row->bytes_per_second).text)
                    : as_duration(writer, row->gpu_ns / measured);
    return line;
}

static void add_gpu_time(const struct writer *writer) {
    work_view_list all = work_of(writer->out->arena, writer->report);
    time_list kernels = {0}, transfers = {0};
    bool estimated = false;
    LIST_EACH (work, all) {
        time_list *rows = work->is_transfer ? &transfers : &kernels;
        *LIST_ADD(writer->out->arena, *rows) = row_of_work(writer, work, all.items[0].row->gpu_ns);
        estimated |= work->row->estimated;
    }
    if (all.count == 0)
        return;
    open_section(writer, "gpu-time", "GPU time");
    add_table(writer, "Kernels and graphs", kernels);
    add_table(writer, "Copies and memsets", transfers);
    if (estimated)
        MARKUP(writer, "<p class=\"quiet\">~ estimated from a sample of timed calls</p>\n");
    close_section(writer);
}

static void add_host_time(const struct writer *writer) {
    const struct report *report = writer->report;
    time_list rows = {0};
    LIST_EACH (call, report->calls) {
        bool timed = call->host_ns > 0 && call->count > 0;
        *LIST_ADD(writer->out->arena, rows) = (struct time_row){
            .name = call->name,
            .detail = "",
            .total = as_duration(writer, timed ? call->host_ns : UNKNOWN),
            .each = as_duration(writer, timed ? call->host_ns / call->count : UNKNOWN),
            .count = call->count,
            .share = percentage((double)call->host_ns, (double)report->calls.items[0].host_ns)};
    }
    if (rows.count == 0)
        return;
    open_section(writer, "host-time", "Host time");
    add_table(writer, "Calls", rows);
    close_section(writer);
}

void add_times(const struct writer *writer) {
    add_gpu_time(writer);
    add_host_time(writer);
}
