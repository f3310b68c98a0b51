#include "merge/attempts.h"

#include "report/blind_spots.h"
#include "report/diagnosis/endings.h"
#include "report/job/causes.h"
#include "report/job/lost_peers.h"

static const char RESTARTED[] = "restarted";

/* Each host's torchrun counts its own restarts, and may give the ranks to other hosts. So a process
 * is replaced by a later one of its script either on its host, or under its rank. */
enum likeness { SAME_HOST, SAME_RANK, LIKENESSES };

static const struct process_row **newest_like(struct arena *arena, struct arena_map *newest,
                                              const struct process_row *process,
                                              enum likeness likeness) {
    const char *key = arena_printf(arena, "%s\n%s\n%lld", process->script ? process->script : "",
                                   likeness == SAME_HOST && process->host ? process->host : "",
                                   (long long)(likeness == SAME_RANK ? process->rank : -1));
    return (const struct process_row **)arena_map_at(arena, newest, key, strlen(key));
}

/* A torchrun that only joins another host's restart does not count it. The ranks of one attempt
 * start together, so its unfinished processes go with the attempt that is nearer in time. */
static void mark_their_peers(process_list all, const struct process_row *replaced,
                             const struct process_row *replacement) {
    int64_t middle = replaced->first_call_unix_us / 2 + replacement->first_call_unix_us / 2;
    LIST_EACH (process, all)
        if (process->restarts >= 0 && process->first_call_unix_us < middle &&
            same_text(process->script, replaced->script) && !has_ended_well(process))
            process->ending = ENDING_RESTARTED;
}

static void mark_replaced(struct arena *arena, process_list all) {
    struct arena_map newest = {0};
    const struct process_row *last = NULL, *replacement = NULL;
    for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++) {
        LIST_EACH (process, all) {
            const struct process_row **known = newest_like(arena, &newest, process, likeness);
            if (process->restarts > (*known ? (*known)->restarts : 0))
                *known = process;
        }
        LIST_EACH (process, all) {
            const struct process_row *later = *newest_like(arena, &newest, process, likeness);
            if (!later || process->restarts < 0 || process->restarts >= later->restarts ||
                process->first_call_unix_us >= later->first_call_unix_us)
                continue;
            process->ending = ENDING_RESTARTED;
            if (!last || process->first_call_unix_us > last->first_call_unix_us) {
                last = process;
                replacement = later;
            }
        }
    }
    if (last)
        mark_their_peers(all, last, replacement);
}

/* torchrun stops the other ranks once one has failed, so that one is named. */
static void note_restart(struct arena *arena, struct report *report) {
    const struct process_row *named = NULL;
    const char *failure = NULL;
    bool has_restart = false;
    LIST_EACH (process, report->processes) {
        if (process->ending != ENDING_RESTARTED)
            continue;
        has_restart = true;
        const char *how = describe_failure(arena, process->signal, process->exit_status);
        if (how && !was_stopped(process) && process->rank != UNKNOWN &&
            (!named || process->restarts < named->restarts)) {
            named = process;
            failure = arena_printf(arena, " after rank %lld %s", (long long)process->rank, how);
        }
    }
    remove_notes(report, RESTARTED);
    if (has_restart)
        report_add_note(arena, report, NOTE_LIMIT, RESTARTED,
                        "torchrun restarted the job%s. Only the last attempt is checked for hangs "
                        "and leaks.",
                        failure ? failure : "");
}

static bool are_all_replaced(const struct report *report, integer_list processes) {
    LIST_EACH (index, processes)
        if (report->processes.items[*index].ending != ENDING_RESTARTED)
            return false;
    return processes.count > 0;
}

#define REMOVE_REPLACED(report, list)                      \
    do {                                                   \
        size_t kept = 0;                                   \
        LIST_EACH (row, (report)->list)                    \
            if (!are_all_replaced(report, row->processes)) \
                (report)->list.items[kept++] = *row;       \
        (report)->list.count = kept;                       \
    } while (0)

/* The failure that caused a restart also took a peer from the other ranks. */
static void excuse_lost_peers(struct arena *arena, struct report *report) {
    if (!replaced_rank_failed(arena, report))
        return;
    size_t kept = 0;
    LIST_EACH (error, report->errors)
        if (may_be_lost_peer(error->call, error->name) &&
            are_all_replaced(report, error->processes))
            *LIST_ADD(arena, report->probes) = *error;
        else
            report->errors.items[kept++] = *error;
    report->errors.count = kept;
}

void set_aside_earlier_attempts(struct arena *arena, struct report *merged) {
    mark_replaced(arena, merged->processes);
    note_restart(arena, merged);
    excuse_lost_peers(arena, merged);
    REMOVE_REPLACED(merged, threads);
    REMOVE_REPLACED(merged, stalls);
    REMOVE_REPLACED(merged, communicators);
    REMOVE_REPLACED(merged, leaks);
}
