/* Where the time went, and what is going on now. */
#include "report/text/writer.h"

enum { FIRST_COLUMN = 56 };

static void write_columns(const struct writer *writer, const char *name, const char *count,
                          const char *total, const char *each) {
    text_printf(writer->out, "  %-*s %11s %10s %11s\n", FIRST_COLUMN,
                printable(writer->out->arena, name, FIRST_COLUMN), count, total, each);
}

static void write_table_heading(const struct writer *writer, const char *title) {
    write_heading(writer, arena_printf(writer->out->arena, "%-*s %11s %10s %11s", FIRST_COLUMN + 2,
                                       title, "calls", "total", "each"));
}

struct named_work {
    const char *name;
    const struct work_row *row;
};
typedef LIST(struct named_work) named_work_list;

static int by_gpu_time(const void *left, const void *right) {
    const struct named_work *a = left, *b = right;
    return larger_first(a->row->gpu_ns, b->row->gpu_ns);
}

static named_work_list all_work(const struct writer *writer) {
    struct arena *arena = writer->out->arena;
    const struct report *report = writer->report;
    named_work_list all = {0}, ran = {0};
    LIST_EACH (row, report->kernels)
        *LIST_ADD(arena, all) =
            (struct named_work){kernel_title(writer, row->name, FIRST_COLUMN), row};
    LIST_EACH (row, report->copies)
        *LIST_ADD(arena, all) =
            (struct named_work){arena_printf(arena, "copy %s, %s", shown(writer, row->name),
                                             format_bytes(or_zero(row->bytes)).text),
                                row};
    LIST_EACH (row, report->memsets)
        *LIST_ADD(arena, all) = (struct named_work){
            arena_printf(arena, "memset, %s", format_bytes(or_zero(row->bytes)).text), row};
    LIST_EACH (row, report->graphs)
        *LIST_ADD(arena, all) =
            (struct named_work){row->at.site ? arena_printf(arena, "graph from %s",
                                                            describe_frame(writer, row->at.site))
                                             : "graph",
                                row};
    LIST_EACH (work, all)
        if (work->row->count > 0)
            *LIST_ADD(arena, ran) = *work;
    LIST_SORT(arena, ran, by_gpu_time);
    return ran;
}

static void write_work(const struct writer *writer, const struct named_work *work) {
    const struct work_row *row = work->row;
    int64_t measured = row->count - or_zero(row->unmeasured);
    const char *total = "-";
    struct figure each = {"-"};
    if (row->gpu_ns != UNKNOWN && measured > 0) {
        total = arena_printf(writer->out->arena, "%s%s", row->estimated ? "~" : "",
                             format_duration(row->gpu_ns).text);
        each = row->bytes_per_second > 0 ? format_rate(row->bytes_per_second)
                                         : format_duration(row->gpu_ns / measured);
    }
    write_columns(writer, work->name, format_count(row->count).text, total, each.text);
}

static void write_gpu_time(const struct writer *writer) {
    named_work_list all = all_work(writer);
    int64_t readings = 0;
    if (all.count)
        write_table_heading(writer, "GPU time");
    for (size_t i = 0; i < all.count && row_fits(writer, i, all.count); i++) {
        write_work(writer, &all.items[i]);
        readings += all.items[i].row->estimated ? or_zero(all.items[i].row->timed) : 0;
    }
    if (readings)
        text_printf(writer->out, "  ~ estimated from %s timed call%s\n",
                    format_count(readings).text, plural(readings));
}

static void write_host_time(const struct writer *writer) {
    const struct report *report = writer->report;
    if (report->calls.count)
        write_table_heading(writer, "Host time");
    for (size_t i = 0; i < report->calls.count && row_fits(writer, i, report->calls.count); i++) {
        const struct call_row *call = &report->calls.items[i];
        bool timed = call->host_ns > 0 && call->count > 0;
        write_columns(writer, call->name, format_count(or_zero(call->count)).text,
                      timed ? format_duration(call->host_ns).text : "-",
                      timed ? format_duration(call->host_ns / call->count).text : "-");
    }
}

void write_times(const struct writer *writer) {
    write_gpu_time(writer);
    write_host_time(writer);
}

void write_advice(const struct writer *writer) {
    const struct report *report = writer->report;
    if (report->findings.count)
        write_heading(writer, "Advice");
    for (size_t i = 0; i < report->findings.count && row_fits(writer, i, report->findings.count);
         i++) {
        const struct finding_row *finding = &report->findings.items[i];
        text_printf(writer->out, "  %s: %s at stake, %s call%s of %s%s\n",
                    shown(writer, finding->rule), format_duration(or_zero(finding->host_ns)).text,
                    format_count(or_zero(finding->count)).text, plural(finding->count),
                    shown(writer, finding->call), which_processes(writer, finding->processes));
        write_location(writer, "at", &finding->at, 1);
        write_wrapped(writer, "    ", shown_sentence(writer, finding->remedy));
    }
}

void write_activity(const struct writer *writer) {
    const struct report *report = writer->report;
    if (report->threads.count)
        write_heading(writer, "Inside CUDA now");
    for (size_t i = 0; i < report->threads.count && row_fits(writer, i, report->threads.count);
         i++) {
        const struct thread_row *thread = &report->threads.items[i];
        text_printf(writer->out, "  thread %lld has been in %s for %s%s\n",
                    (long long)or_zero(thread->thread), shown(writer, thread->call),
                    format_duration(or_zero(thread->inside_ns)).text,
                    which_processes(writer, thread->processes));
    }
    size_t count = report->last_launches.count;
    if (count)
        write_heading(writer, "Last launches, newest first");
    for (size_t i = 0; i < count && row_fits(writer, i, count); i++) {
        const struct launch_row *launch = &report->last_launches.items[i];
        text_printf(writer->out, "  %s x %s on %s\n", format_count(or_zero(launch->count)).text,
                    kernel_title(writer, launch->kernel, NAME_WIDTH),
                    shown(writer, launch->stream));
        if (launch->at.site)
            write_location(writer, "at", &launch->at, 1);
    }
}
