#include "report/blind_spots.h"

#include "report/names.h"
#include "report/summary.h"
#include "report/suppressions.h"

#include <signal.h>

static const char *signal_name(struct arena *arena, int64_t number) {
#define NAMED(name) [name] = #name
    static const char *const names[] = {
        NAMED(SIGHUP),  NAMED(SIGINT),    NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),    NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2),   NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGSTKFLT), NAMED(SIGXFSZ), NAMED(SIGPROF), NAMED(SIGVTALRM),
        NAMED(SIGIO),   NAMED(SIGPWR),    NAMED(SIGSYS)};
    bool known = (uint64_t)number < LENGTH(names) && names[number];
    return known ? names[number] : arena_printf(arena, "signal %lld", (long long)number);
}

const char *describe_failure(struct arena *arena, int64_t signal, int64_t exit_status) {
    if (or_zero(signal))
        return arena_printf(arena, "ended by %s", signal_name(arena, signal));
    if (or_zero(exit_status))
        return arena_printf(arena, "exited with status %lld", (long long)exit_status);
    return NULL;
}

enum ending { BY_SIGNAL, BY_STATUS, SNAPSHOT, UNREPORTED, WELL };
static const char *const ending_names[WELL] = {"ended-by-signal", "failing-status", "only-snapshot",
                                               "no-report"};

static enum ending ending_of(const struct process_row *process) {
    if (process->ending == ENDING_DISMISSED || process->ending == ENDING_RESTARTED)
        return WELL;
    if (or_zero(process->signal))
        return BY_SIGNAL;
    if (or_zero(process->exit_status))
        return BY_STATUS;
    if (process->ending == ENDING_RUNNING)
        return SNAPSHOT;
    return process->ending == ENDING_UNREPORTED ? UNREPORTED : WELL;
}

bool has_failed(const struct process_row *process) {
    return ending_of(process) == BY_SIGNAL || ending_of(process) == BY_STATUS;
}

bool is_about_an_ending(const struct note_row *note) {
    return same_text(note->name, ending_names[BY_SIGNAL]) ||
           same_text(note->name, ending_names[BY_STATUS]) || same_text(note->name, COMMAND_FAILED);
}

static const char *explain(struct arena *arena, const struct process_row *process) {
    const char *program = process->program ? base_name(process->program) : "A process";
    if (ending_of(process) == SNAPSHOT)
        return "Only a snapshot, of a process that was still running or was killed later: its "
               "leaks cannot be known until it exits.";
    if (ending_of(process) == UNREPORTED && starts_with(program, "ray::"))
        return arena_printf(
            arena,
            "%s used CUDA and left no report. Ray may kill the workers that are left when its "
            "driver ends: end each actor with ray.kill(), and wait a second.",
            program);
    if (ending_of(process) == UNREPORTED)
        return arena_printf(
            arena,
            "%s used CUDA and left no report: it was killed, ended by a raw system call, could "
            "not write the file, or is still running. Let it end by exit(), and wait for it.",
            program);
    return arena_printf(arena, "%s %s, so it may have left work undone. Let it exit with 0.",
                        program, describe_failure(arena, process->signal, process->exit_status));
}

void report_add_note(struct arena *arena, struct report *report, enum note_kind kind,
                     const char *name, const char *format, ...) {
    char text[1024];
    FORMAT_INTO(text, sizeof text, format);
    *LIST_ADD(arena, report->notes) =
        (struct note_row){kind, name, .text = arena_text(arena, text)};
}

void remove_notes(struct report *report, const char *name) {
    size_t kept = 0;
    LIST_EACH (note, report->notes)
        if (!same_text(note->name, name))
            report->notes.items[kept++] = *note;
    report->notes.count = kept;
}

void note_endings(struct arena *arena, struct report *report, bool has_problems) {
    process_list all = processes_of(report);
    LIST(struct note_row) notes = {0};
    LIST_EACH (process, all) {
        /* The title already shows a failure. A note is needed only if nothing else keeps the report
         * from being clean. */
        if (ending_of(process) == WELL || (has_problems && has_failed(process)))
            continue;
        const char *text = explain(arena, process);
        struct note_row *note = LIST_AT(arena, notes, text, strlen(text));
        *note = (struct note_row){NOTE_BLIND_SPOT, ending_names[ending_of(process)], text,
                                  note->processes};
        if (!report->process)
            *LIST_ADD(arena, note->processes) = process - all.items;
    }
    for (enum ending ending = 0; ending < WELL; ending++)
        remove_notes(report, ending_names[ending]);
    LIST_EACH (note, notes)
        *LIST_ADD(arena, report->notes) = *note;
}

/* Only the fields that decide a verdict are looked at. An unknown `until` counts as a leak. */
static const char *foreign_name_in(const struct report *report) {
    LIST_EACH (process, processes_of(report))
        if (is_foreign(process->ending))
            return process_ending_name(process->ending);
    LIST_EACH (note, report->notes)
        if (is_foreign(note->kind))
            return note_kind_name(note->kind);
    LIST_EACH (leak, report->leaks)
        if (is_foreign(leak->owner))
            return owner_name(leak->owner);
    LIST_EACH (stall, report->stalls)
        if (is_foreign(stall->cause))
            return stall_cause_name(stall->cause);
    return is_foreign(report->verdict) ? verdict_name(report->verdict) : NULL;
}

void note_foreign_values(struct arena *arena, struct report *report) {
    static const char name[] = "unknown-value";
    const char *value = foreign_name_in(report);
    LIST_EACH (note, report->notes)
        if (same_text(note->name, name))
            return;
    if (value)
        report_add_note(arena, report, NOTE_BLIND_SPOT, name,
                        "The report holds the value '%s', which this cudatrace does not know and "
                        "which may stand for a problem. Open it with the release that wrote it.",
                        shown(arena, value));
}

static struct suppression_row *rule_for(struct report *report, const struct note_row *note) {
    LIST_EACH (rule, report->suppressed)
        if (rule->type == SUPPRESS_BLIND_SPOT && rule->pattern &&
            ((note->name && pattern_matches(rule->pattern, note->name)) ||
             (note->text && pattern_matches(rule->pattern, note->text))))
            return rule;
    return NULL;
}

void accept_blind_spots(struct report *report) {
    LIST_EACH (rule, report->suppressed)
        if (rule->type == SUPPRESS_BLIND_SPOT)
            rule->count = 0;
    LIST_EACH (note, report->notes) {
        bool is_open = is_blind_spot(note) || note->kind == NOTE_ACCEPTED;
        struct suppression_row *rule = is_open ? rule_for(report, note) : NULL;
        if (rule) {
            note->kind = NOTE_ACCEPTED;
            rule->count++;
        }
    }
}
