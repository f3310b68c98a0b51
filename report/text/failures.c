/* Faults and errors. */
#include "report/text/writer.h"

enum { FRAMES_SHOWN = 4 };

static const char *times(const struct writer *writer, int64_t count) {
    return count > 1 ? arena_printf(writer->out->arena, ", %s times", format_count(count).text)
                     : "";
}

static void write_related(const struct writer *writer, related_list rows) {
    struct arena *arena = writer->out->arena;
    LIST_EACH (row, rows) {
        const char *label = arena_printf(arena, "%s at", shown(writer, row->role));
        if (same_text(row->role, "holder"))
            label =
                arena_printf(arena, "%10s held by %s at", format_bytes(or_zero(row->bytes)).text,
                             row->via ? shown(writer, row->via) : "the program");
        write_location(writer, label, &row->at, 1);
    }
}

static void write_suspects(const struct writer *writer, const struct fault_row *fault) {
    if (fault->suspects.count == 0)
        return;
    text_add(writer->out, "    suspects, which were not known to have finished:\n");
    size_t index = 0;
    LIST_EACH (suspect, fault->suspects) {
        if (!row_fits(writer, index++, fault->suspects.count))
            break;
        text_printf(writer->out, "      %s%s on %s\n",
                    kernel_title(writer, suspect->kernel, NAME_WIDTH),
                    times(writer, suspect->count), shown(writer, suspect->stream));
        if (suspect->at.site)
            write_location(writer, "    at", &suspect->at, 1);
    }
    if (fault->suspects_omitted > 0)
        text_printf(writer->out, "      and %s earlier launches\n",
                    format_count(fault->suspects_omitted).text);
}

static void write_fault(const struct writer *writer, const struct fault_row *fault) {
    text_printf(writer->out, "  %s (%lld)%s%s%s\n", shown(writer, fault->name),
                (long long)or_zero(fault->code), fault->certain ? " in " : "",
                fault->certain ? kernel_title(writer, fault->kernel, NAME_WIDTH) : "",
                which_processes(writer, fault->processes));
    if (fault->certain)
        write_location(writer, "launched at", &fault->at, FRAMES_SHOWN);
    else
        write_suspects(writer, fault);
    LIST_EACH (row, fault->related)
        write_location(
            writer,
            arena_printf(writer->out->arena, "first seen by %s at", shown(writer, fault->seen_by)),
            &row->at, 1);
    if (!fault->seen_by)
        text_add(writer->out, "    no call of the program returned it\n");
    if (fault->count > 1)
        text_printf(writer->out, "    %s later call%s failed the same way\n",
                    format_count(fault->count - 1).text, plural(fault->count - 1));
}

void write_error(const struct writer *writer, const struct error_row *error) {
    text_printf(writer->out, "  %s: %s (%lld)%s%s%s\n", shown(writer, error->call),
                error->name ? shown(writer, error->name) : "error", (long long)or_zero(error->code),
                times(writer, error->count),
                error->first && writer->report->errors.count > 1 ? "  <- the first error" : "",
                which_processes(writer, error->processes));
    if (error->explanation)
        write_wrapped(writer, "    ", shown_sentence(writer, error->explanation));
    if (error->message)
        write_wrapped(writer, "    CUDA says: ", shown_sentence(writer, error->message));
    if (error->retries_succeeded > 0)
        text_printf(writer->out, "    a retry then succeeded%s\n",
                    times(writer, error->retries_succeeded));
    write_location(writer, "at", &error->at, FRAMES_SHOWN);
    write_related(writer, error->related);
}

void write_failures(const struct writer *writer) {
    const struct report *report = writer->report;
    if (report->faults.count)
        write_heading(writer, "Kernel faults");
    for (size_t i = 0; i < report->faults.count && row_fits(writer, i, report->faults.count); i++)
        write_fault(writer, &report->faults.items[i]);
    if (report->errors.count)
        write_heading(writer, "Errors");
    for (size_t i = 0; i < report->errors.count && row_fits(writer, i, report->errors.count); i++)
        write_error(writer, &report->errors.items[i]);
}

void report_write_failure(struct text *out, const struct report *report, struct text_style style) {
    const struct writer writer = {out, report, style};
    text_printf(out, "cudatrace: a call has failed in %s (pid %lld)\n",
                shown(&writer, report->process->program), (long long)report->process->pid);
    if (report->faults.count)
        write_fault(&writer, report->faults.items);
    else
        write_error(&writer, report->errors.items);
}
