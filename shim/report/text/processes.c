/* What only a merged report has: which process did what. */
#include "report/text/writer.h"

enum { MOST_RUNS_NAMED = 6 };

const char *process_label(const struct writer *writer, const struct process_row *process) {
    bool has_rank = process->rank != UNKNOWN;
    return arena_printf(writer->out->arena, "%s %lld", has_rank ? "rank" : "pid",
                        (long long)or_zero(has_rank ? process->rank : process->pid));
}

static const struct process_row *process_at(const struct writer *writer, int64_t index) {
    return (uint64_t)index < writer->report->processes.count
               ? &writer->report->processes.items[index]
               : NULL;
}

static bool follows(const struct process_row *a, const struct process_row *b) {
    return b && a->rank != UNKNOWN && b->rank != UNKNOWN && b->rank > a->rank &&
           b->rank - 1 == a->rank;
}

const char *which_processes(const struct writer *writer, integer_list indices) {
    struct text out = {.arena = writer->out->arena};
    size_t total = writer->report->processes.count;
    if (indices.count == 0 || total < 2)
        return "";
    if (indices.count == total)
        return arena_printf(out.arena, "  [all %zu processes]", total);
    text_add(&out, indices.count == 1 ? "  [only " : "  [");
    for (size_t i = 0, runs = 0; i < indices.count; i++) {
        const struct process_row *first = process_at(writer, indices.items[i]), *last = first;
        if (!first)
            continue;
        if (runs == MOST_RUNS_NAMED) {
            text_printf(&out, " and %zu more", indices.count - i);
            break;
        }
        while (i + 1 < indices.count && follows(last, process_at(writer, indices.items[i + 1])))
            last = process_at(writer, indices.items[++i]);
        text_add(&out, runs++ ? ", " : "");
        if (last == first)
            text_add(&out, process_label(writer, first));
        else
            text_printf(&out, "ranks %lld-%lld", (long long)first->rank, (long long)last->rank);
    }
    text_add(&out, "]");
    return out.data;
}

static int descending(const void *a, const void *b) {
    return larger_first(*(const int64_t *)a, *(const int64_t *)b);
}

static int64_t figure_of(const struct process_row *process, size_t offset) {
    return or_zero(*(const int64_t *)((const char *)process + offset));
}

static const char *whereabouts(const struct writer *writer, const struct process_row *process) {
    return arena_printf(writer->out->arena, "%s on %s", process_label(writer, process),
                        shown(writer, process->host));
}

static void write_highest(const struct writer *writer, const char *title, size_t offset,
                          struct figure (*format)(int64_t)) {
    struct arena *arena = writer->out->arena;
    const struct process_row *highest = writer->report->processes.items;
    integer_list values = {0};
    LIST_EACH (process, writer->report->processes) {
        *LIST_ADD(arena, values) = figure_of(process, offset);
        highest = figure_of(process, offset) > figure_of(highest, offset) ? process : highest;
    }
    LIST_SORT(arena, values, descending);
    if (values.count == 0 || values.items[0] == 0)
        return;
    if (values.items[0] == values.items[values.count - 1])
        text_printf(writer->out, "  %-14s %s in each\n", title, format(values.items[0]).text);
    else
        text_printf(writer->out, "  %-14s %s in %s; the median is %s\n", title,
                    format(values.items[0]).text, whereabouts(writer, highest),
                    format(values.items[values.count / 2]).text);
}

static void write_first_failure(const struct writer *writer) {
    const struct process_row *first = NULL;
    LIST_EACH (process, writer->report->processes)
        if (process->first_error_ns != UNKNOWN &&
            (!first || process->first_error_ns < first->first_error_ns))
            first = process;
    if (first)
        text_printf(writer->out, "  %-14s %s, %s after its first CUDA call\n", "first error",
                    whereabouts(writer, first), format_duration(first->first_error_ns).text);
}

static void write_unusual_endings(const struct writer *writer) {
    size_t count = 0, index = 0;
    LIST_EACH (process, writer->report->processes)
        count += process->signal != UNKNOWN || or_zero(process->exit_status) != 0;
    LIST_EACH (process, writer->report->processes) {
        bool signalled = process->signal != UNKNOWN;
        if ((signalled || or_zero(process->exit_status) != 0) && row_fits(writer, index++, count))
            text_printf(writer->out, "  %-14s %s, with %s %lld\n", "ended",
                        whereabouts(writer, process), signalled ? "signal" : "status",
                        (long long)(signalled ? process->signal : process->exit_status));
    }
}

void write_processes(const struct writer *writer) {
    if (writer->report->processes.count < 2)
        return;
    write_heading(writer, "Processes");
    write_first_failure(writer);
    write_unusual_endings(writer);
    write_highest(writer, "most leaked", offsetof(struct process_row, leaked_bytes), format_bytes);
    write_highest(writer, "highest peak", offsetof(struct process_row, peak_bytes), format_bytes);
    write_highest(writer, "most GPU time", offsetof(struct process_row, gpu_ns), format_duration);
    write_highest(writer, "slowest", offsetof(struct process_row, duration_ns), format_duration);
}
