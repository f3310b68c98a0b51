/* What the command knows of the job beyond its processes' reports. */
#include "base/clock.h"
#include "base/environment.h"
#include "base/instance.h"
#include "load/job.h"
#include "load/load.h"
#include "report/blind_spots.h"
#include "report/summary.h"
#include "report/suppressions.h"
#include "run/run.h"

#include <poll.h>

enum { PATIENCE_MS = 5000, PAUSE_MS = 20 };

static bool report_may_yet_come(const char *folder) {
    struct arena arena = {0};
    text_list paths = {0};
    struct report owed;
    bool may_come = false;
    list_reports(&arena, folder, &paths, &(rank_ranges){0});
    LIST_EACH (path, paths)
        may_come |= report_from_stamp(&arena, *path, &owed) &&
                    liveness_of(owed.process->pid, owed.process->instance) == PROCESS_IS_ALIVE;
    arena_release(&arena);
    return may_come;
}

void wait_for_stragglers(const char *folder) {
    int64_t end_ns = clock_ns() + PATIENCE_MS * MILLISECOND;
    while (report_may_yet_come(folder) && clock_ns() < end_ns)
        poll(NULL, 0, PAUSE_MS);
}

static void note_failed_command(struct arena *arena, struct report *report, const char *command,
                                const char *failure) {
    process_list all = processes_of(report);
    LIST_EACH (process, all)
        if (has_failed(process))
            return;
    *LIST_ADD(arena, report->notes) = (struct note_row){
        .kind = NOTE_BLIND_SPOT,
        .name = COMMAND_FAILED,
        .text = arena_printf(arena, "The command, %s, %s, so it may have left work undone.",
                             base_name(command), failure)};
}

static bool has_rule(const struct report *report, const struct suppression_row *rule) {
    LIST_EACH (known, report->suppressed)
        if (known->type == rule->type && same_text(known->pattern, rule->pattern))
            return true;
    return false;
}

/* Reads the suppressions, since there may be no report that carries them. The shim has already
 * warned of mistakes in the file. */
static void add_rules(struct arena *arena, struct report *report, const char *path) {
    suppression_list rules = {0};
    if (path[0])
        suppressions_read(path, path, &rules, &(struct text){.arena = arena});
    LIST_EACH (rule, rules)
        if (rule->type == SUPPRESS_BLIND_SPOT && !has_rule(report, rule))
            *LIST_ADD(arena, report->suppressed) = *rule;
}

void judge_job(struct arena *arena, struct report *report, const struct job *job,
               rank_ranges excused) {
    const char *failure = describe_failure(arena, job->outcome.signal, job->outcome.status);
    /* If a launcher started this command, the other ranks report to other commands. */
    if (process_rank() < 0)
        note_missing_ranks(arena, report, excused);
    dismiss_workers(report, !failure);
    if (failure)
        note_failed_command(arena, report, job->command, failure);
    add_rules(arena, report, job->wanted->suppressions);
    report_summarise(arena, report);
}
