/* The verdict first, then the sections, worst first. */
#include "report/text/writer.h"

#include "report/summary.h"

#include <signal.h>

static const char *signal_name(struct arena *arena, int64_t number) {
    static const char *const names[] = {
        [SIGHUP] = "SIGHUP", [SIGINT] = "SIGINT",   [SIGQUIT] = "SIGQUIT",
        [SIGILL] = "SIGILL", [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",
        [SIGFPE] = "SIGFPE", [SIGSEGV] = "SIGSEGV", [SIGTERM] = "SIGTERM"};
    bool known = (uint64_t)number < LENGTH(names) && names[number];
    return known ? names[number] : arena_printf(arena, "signal %lld", (long long)number);
}

static void write_device_names(const struct writer *writer) {
    const char *name = NULL;
    size_t count = 0;
    bool all_alike = true;
    LIST_EACH (device, writer->report->devices) {
        if (!device->name)
            continue;
        all_alike &= count++ == 0 || same_text(name, device->name);
        name = device->name;
    }
    if (!all_alike)
        text_printf(writer->out, " on %zu GPUs", count);
    else if (count == 1)
        text_printf(writer->out, " on %s", shown(writer, name));
    else if (count > 1)
        text_printf(writer->out, " on %zu x %s", count, shown(writer, name));
}

static void write_title(const struct writer *writer) {
    const struct report *report = writer->report;
    const struct process_row *process = report->process;
    struct text *out = writer->out;
    if (!process) {
        text_printf(out, "cudatrace: %zu process%s", report->processes.count,
                    report->processes.count == 1 ? "" : "es");
        if (report->processes.count)
            text_printf(out, " (%s)", shown(writer, report->processes.items[0].program));
        write_device_names(writer);
        text_add(out, "\n");
        return;
    }
    text_printf(out, "cudatrace: %s (pid %lld", shown(writer, process->program),
                (long long)or_zero(process->pid));
    if (process->rank != UNKNOWN)
        text_printf(out, ", rank %lld on %s", (long long)process->rank,
                    shown(writer, process->host));
    text_add(out, ")");
    write_device_names(writer);
    text_printf(out, ", %s", format_duration(or_zero(process->duration_ns)).text);
    if (process->signal != UNKNOWN)
        text_printf(out, ", ended by %s", signal_name(out->arena, process->signal));
    else if (same_text(process->ending, "running"))
        text_add(out, ", still running");
    else if (!same_text(process->ending, "exit"))
        text_printf(out, ", ended by %s", shown(writer, process->ending));
    text_add(out, "\n");
}

static void add_counted(struct text *line, int64_t count, const char *noun, const char *tail) {
    if (count)
        text_printf(line, "%s %s%s%s, ", format_count(count).text, noun, plural(count), tail);
}

static void write_verdict(const struct writer *writer) {
    const struct report *report = writer->report;
    struct totals totals = report_totals(report);
    struct text line = {.arena = writer->out->arena};
    bool running = report->process && same_text(report->process->ending, "running");
    const char *nothing = running ? "No errors so far" : "No errors or leaks";
    enum tone tone = TONE_BAD;
    if (same_text(report->verdict, "clean")) {
        text_printf(&line, "%s, ", nothing);
        tone = report->growth.count ? TONE_PLAIN : TONE_GOOD;
    } else if (!same_text(report->verdict, "problems")) {
        text_add(&line, "Partial view (see Notes): nothing wrong in what could be seen, ");
        tone = TONE_PLAIN;
    }
    add_counted(&line, totals.faults, "kernel fault", "");
    add_counted(&line, totals.errors, "error", "");
    if (totals.leaked_blocks)
        text_printf(&line, "%s leaked in ", format_bytes(totals.leaked_bytes).text);
    add_counted(&line, totals.leaked_blocks, "block", "");
    add_counted(&line, totals.leaked_handles, "handle", " leaked");
    if (report->growth.count)
        text_printf(&line, "growth at %zu place%s, ", report->growth.count,
                    plural((int64_t)report->growth.count));
    text_printf(&line, "peak %s", format_bytes(totals.peak_bytes).text);
    write_emphasised(writer, tone, line.data);
    text_add(writer->out, "\n");
}

static void write_notes(const struct writer *writer, bool urgent) {
    LIST_EACH (note, writer->report->notes)
        if (same_text(note->kind, "crash") == urgent)
            write_wrapped(writer, urgent ? "" : "  - ",
                          arena_printf(writer->out->arena, "%s%s",
                                       shown_sentence(writer, note->text),
                                       which_processes(writer, note->processes)));
}

static void write_footer(const struct writer *writer) {
    const struct report *report = writer->report;
    struct text *out = writer->out;
    write_heading(writer, "Notes");
    write_notes(writer, false);
    LIST_EACH (rule, report->suppressed)
        if (rule->count > 0)
            text_printf(out, "  - Suppressed by %s:%s: %s%s%s.\n", shown(writer, rule->type),
                        shown(writer, rule->pattern), format_count(or_zero(rule->count)).text,
                        rule->bytes > 0 ? ", " : "",
                        rule->bytes > 0 ? format_bytes(rule->bytes).text : "");
    text_add(out, "  - Seen through:");
    LIST_EACH (route, report->routes)
        text_printf(out, "%s %s", route == report->routes.items ? "" : ",", shown(writer, *route));
    text_add(out, report->routes.count ? ".\n" : " nothing.\n");
}

void report_write_text(struct text *out, const struct report *report, struct text_style style) {
    const struct writer writer = {out, report, style};
    write_title(&writer);
    write_verdict(&writer);
    write_notes(&writer, true);
    write_processes(&writer);
    write_failures(&writer);
    write_activity(&writer);
    write_leaks(&writer);
    write_advice(&writer);
    write_memory(&writer);
    write_times(&writer);
    write_footer(&writer);
}
