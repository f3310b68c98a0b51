/* The title, its conclusion, and what was not seen. */
#include "report/blind_spots.h"
#include "report/diagnosis/endings.h"
#include "report/summary.h"
#include "report/view/evidence.h"
#include "report/view/processes.h"
#include "report/view/sections.h"

#include <sys/param.h>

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
    const char *ending = unusual_ending(out->arena, process);
    if (process->duration_ns != UNKNOWN)
        text_printf(out, ", %s", format_duration(process->duration_ns).text);
    if (ending)
        text_printf(out, ", %s", ending);
    else if (process->ending == ENDING_DISMISSED)
        text_add(out, ", a worker that its parent ended");
    else if (process->ending != ENDING_EXIT)
        text_printf(out, ", ended by %s", shown(out->arena, process_ending_name(process->ending)));
    else if (process->exit_status == 0)
        text_add(out, ", exited with status 0");
    if (process->asked_to_end && process->exit_status > 0)
        text_add(out, " when asked to end");
}

/* A launcher ends the other ranks once one has failed, and then fails itself. So a rank's own
 * failure tells the most, and next a rank that was stopped. */
static int telling_of(const struct report *report, const struct ending_group *group) {
    int most = 0;
    LIST_EACH (index, group->processes) {
        const struct process_row *process = &report->processes.items[*index];
        most = MAX(most, 2 * (process->rank != UNKNOWN) + !was_stopped(process));
    }
    return most;
}

/* Of the most telling endings, the rarest. */
static void add_endings(struct text *out, const struct view *view) {
    ending_list groups = unusual_endings(view);
    const struct ending_group *rarest = groups.items;
    size_t count = 0;
    LIST_EACH (group, groups) {
        int lead = telling_of(view->report, group) - telling_of(view->report, rarest);
        if (lead > 0 || (lead == 0 && group->processes.count < rarest->processes.count))
            rarest = group;
        count += group->processes.count;
    }
    if (!rarest)
        return;
    const struct process_row *first = &view->report->processes.items[rarest->processes.items[0]];
    text_printf(out, ", %s %s",
                rarest->processes.count == 1 ? process_label(view, first)
                                             : format_count((int64_t)rarest->processes.count).text,
                rarest->ending);
    if (count > rarest->processes.count)
        text_printf(out, ", and %zu more in other ways", count - rarest->processes.count);
}

static const char *name_of(struct arena *arena, const struct process_row *process) {
    enum { LONGEST_PATH = 24 };
    const char *name = process->script ? process->script : process->program;
    bool is_long = name && strlen(name) > LONGEST_PATH && *base_name(name);
    return shown(arena, is_long ? base_name(name) : name);
}

static const char *title_of(const struct view *view) {
    struct arena *arena = view->arena;
    const struct report *report = view->report;
    const struct process_row *process = report->process;
    struct text out = {.arena = arena};
    if (process)
        text_printf(&out, "cudatrace: %s (pid %lld", name_of(arena, process),
                    (long long)or_zero(process->pid));
    else
        text_printf(&out, "cudatrace: %zu process%s (%s", report->processes.count,
                    report->processes.count == 1 ? "" : "es",
                    name_of(arena, report->processes.items));
    if (process && process->rank != UNKNOWN)
        text_printf(&out, ", rank %lld on %s", (long long)process->rank,
                    shown(arena, process->host));
    text_add(&out, ")");
    add_device_names(&out, report);
    if (process)
        add_ending(&out, process);
    else
        add_endings(&out, view);
    return out.data;
}

static bool tells_how_the_job_ended(const struct note_row *note) {
    return same_text(note->name, COMMAND_FAILED) || same_text(note->name, MISSING_RANKS);
}

static void add_caveat(struct view *view, const char *label, const char *text,
                       integer_list processes) {
    *LIST_ADD(view->arena, view->caveats) =
        (struct row){FORM_SENTENCE, label, text, .processes = tag_of(view, processes)};
}

static bool is_an_item(const struct report *report, const struct note_row *note) {
    LIST_EACH (item, report->diagnosis)
        if (same_text(item->text, note->text))
            return true;
    return false;
}

/* The first blind spot, and any that only the whole job has. The title shows a process's ending. */
static void add_blind_spots(struct view *view) {
    bool has_one = false;
    LIST_EACH (note, view->report->notes) {
        if (!is_blind_spot(note) || tells_of_a_stop(view->arena, view->report, note) ||
            is_an_item(view->report, note) || is_told_by_an_item(view->report, note))
            continue;
        if (!tells_how_the_job_ended(note) && (has_one || is_about_an_ending(note)))
            continue;
        has_one |= !tells_how_the_job_ended(note);
        add_caveat(view, "Partial view: ", note->text ? note->text : "?", note->processes);
    }
}

static bool has_stop(struct arena *arena, const struct report *report) {
    LIST_EACH (process, processes_of(report))
        if (has_failed(process) && was_stopped(process))
            return true;
    LIST_EACH (note, report->notes)
        if (is_blind_spot(note) && tells_of_a_stop(arena, report, note))
            return true;
    return false;
}

static bool has_only_leftovers(const struct report *report) {
    if (report->errors.count || report->faults.count || report->races.count)
        return false;
    LIST_EACH (leak, report->leaks)
        if (is_programs_leak(leak) && was_cut_short(report, leak))
            return true;
    return false;
}

/* With nothing to fix, the head still says why a gate would fail. */
static void conclude_without_items(struct view *view) {
    const struct report *report = view->report;
    const integer_list all = {0};
    if (report->verdict == VERDICT_PROBLEMS && has_only_leftovers(report)) {
        add_caveat(view, NULL,
                   "What was still live when it was stopped need not be a leak, but fails a gate.",
                   all);
    } else if (report->verdict == VERDICT_PROBLEMS) {
        view->conclusion = "see the problems below";
        view->tone = TONE_BAD;
    } else if (report->process && report->process->ending == ENDING_UNREPORTED) {
        view->conclusion = "nothing is known of its errors and leaks";
    } else if (passes_gate(report)) {
        view->conclusion = "nothing to fix";
        view->tone = TONE_GOOD;
    } else {
        view->conclusion = is_anything_running(report) ? "nothing to fix so far"
                                                       : "nothing to fix in what was seen";
        if (has_stop(view->arena, report))
            add_caveat(view,
                       "Partial view: ", "It was stopped, so the rest of its run was not seen.",
                       all);
    }
}

void add_headline(struct view *view) {
    int64_t count = (int64_t)view->report->diagnosis.count;
    view->title = title_of(view);
    if (count) {
        view->conclusion =
            arena_printf(view->arena, "%s to fix", counted(view->arena, count, "thing"));
        view->tone = TONE_BAD;
    } else {
        conclude_without_items(view);
    }
    add_blind_spots(view);
}
