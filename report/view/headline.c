/* The title and the verdict. */
#include "report/summary.h"
#include "report/view/sections.h"

#include <signal.h>

static const char *signal_name(struct arena *arena, int64_t number) {
    static const char *const names[] = {
        [SIGHUP] = "SIGHUP", [SIGINT] = "SIGINT",   [SIGQUIT] = "SIGQUIT",
        [SIGILL] = "SIGILL", [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",
        [SIGFPE] = "SIGFPE", [SIGSEGV] = "SIGSEGV", [SIGTERM] = "SIGTERM"};
    bool known = (uint64_t)number < LENGTH(names) && names[number];
    return known ? names[number] : arena_printf(arena, "signal %lld", (long long)number);
}

static void add_device_names(struct text *out, const struct report *report) {
    const char *name = NULL;
    size_t count = 0;
    bool all_alike = true;
    LIST_EACH (device, report->devices) {
        if (!device->name)
            continue;
        all_alike &= count++ == 0 || same_text(name, device->name);
        name = device->name;
    }
    if (!all_alike)
        text_printf(out, " on %zu GPUs", count);
    else if (count == 1)
        text_printf(out, " on %s", shown(out->arena, name));
    else if (count > 1)
        text_printf(out, " on %zu x %s", count, shown(out->arena, name));
}

static void add_ending(struct text *out, const struct process_row *process) {
    text_printf(out, ", %s", format_duration(or_zero(process->duration_ns)).text);
    if (process->signal != UNKNOWN)
        text_printf(out, ", ended by %s", signal_name(out->arena, process->signal));
    else if (same_text(process->ending, "running"))
        text_add(out, ", still running");
    else if (!same_text(process->ending, "exit"))
        text_printf(out, ", ended by %s", shown(out->arena, process->ending));
}

static const char *title_of(struct arena *arena, const struct report *report) {
    const struct process_row *process = report->process;
    struct text out = {.arena = arena};
    if (process)
        text_printf(&out, "cudatrace: %s (pid %lld", shown(arena, process->program),
                    (long long)or_zero(process->pid));
    else
        text_printf(&out, "cudatrace: %zu process%s (%s", report->processes.count,
                    report->processes.count == 1 ? "" : "es",
                    shown(arena, report->processes.items[0].program));
    if (process && process->rank != UNKNOWN)
        text_printf(&out, ", rank %lld on %s", (long long)process->rank,
                    shown(arena, process->host));
    text_add(&out, ")");
    add_device_names(&out, report);
    if (process)
        add_ending(&out, process);
    return out.data;
}

void add_headline(struct view *view) {
    struct arena *arena = view->arena;
    const struct report *report = view->report;
    struct totals totals = report_totals(report);
    struct text line = {.arena = arena};
    bool running = report->process && same_text(report->process->ending, "running");
    view->title = title_of(arena, report);
    if (same_text(report->verdict, "problems")) {
        view->tone = TONE_BAD;
    } else if (same_text(report->verdict, "clean")) {
        text_add(&line, running ? "No errors so far, " : "No errors or leaks, ");
        view->tone = report->growth.count ? TONE_PLAIN : TONE_GOOD;
    } else {
        text_add(&line, "Partial view (see Notes): nothing wrong in what could be seen, ");
    }
    if (totals.faults)
        text_printf(&line, "%s, ", counted(arena, totals.faults, "kernel fault"));
    if (totals.errors)
        text_printf(&line, "%s, ", counted(arena, totals.errors, "error"));
    if (totals.leaked_blocks)
        text_printf(&line, "%s leaked in %s, ", format_bytes(totals.leaked_bytes).text,
                    counted(arena, totals.leaked_blocks, "block"));
    if (totals.leaked_handles)
        text_printf(&line, "%s leaked, ", counted(arena, totals.leaked_handles, "handle"));
    if (totals.leaked_driver_bytes > 0)
        text_printf(&line, "holding ~%s, ", format_bytes(totals.leaked_driver_bytes).text);
    if (report->growth.count)
        text_printf(&line, "growth at %zu place%s, ", report->growth.count,
                    plural((int64_t)report->growth.count));
    text_add(&line, describe_peak(arena, report->devices.items, report->devices.count));
    view->verdict = line.data;
}
