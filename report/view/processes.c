/* What only a merged report has: which process did what. */
#include "report/view/processes.h"

#include "report/blind_spots.h"
#include "report/summary.h"
#include "report/view/sections.h"

enum { MOST_OTHERS_NAMED = 6 };

static const struct process_row *process_at(const struct view *view, int64_t index) {
    return (uint64_t)index < view->report->processes.count ? &view->report->processes.items[index]
                                                           : NULL;
}

/* Workers inherit their parent's rank. The list is sorted by rank, so they are its neighbours. */
static bool is_known_by_rank(const struct view *view, const struct process_row *process) {
    int64_t index = process - view->report->processes.items;
    const struct process_row *before = process_at(view, index - 1);
    const struct process_row *after = process_at(view, index + 1);
    return process->rank != UNKNOWN && !(before && before->rank == process->rank) &&
           !(after && after->rank == process->rank);
}

const char *ranks_between(struct arena *arena, long long first, long long last) {
    return first == last ? arena_printf(arena, "rank %lld", first)
                         : arena_printf(arena, "ranks %lld-%lld", first, last);
}

const char *process_label(const struct view *view, const struct process_row *process) {
    struct arena *arena = view->arena;
    long long rank = process->rank, pid = or_zero(process->pid);
    if (is_known_by_rank(view, process))
        return arena_printf(arena, "rank %lld", rank);
    return rank == UNKNOWN ? arena_printf(arena, "pid %lld", pid)
                           : arena_printf(arena, "rank %lld (pid %lld)", rank, pid);
}

struct process_tag tag_of(const struct view *view, integer_list processes) {
    struct arena *arena = view->arena;
    struct text out = {.arena = arena, .data = ""};
    size_t total = view->report->processes.count, others = 0;
    integer_list ranks = {0};
    if (processes.count == 0 || total < 2)
        return (struct process_tag){0};
    if (processes.count == total) {
        const char *all = arena_printf(arena, "all %zu processes", total);
        return (struct process_tag){all, false, all};
    }
    LIST_EACH (index, processes) {
        const struct process_row *process = process_at(view, *index);
        if (process && is_known_by_rank(view, process))
            *LIST_ADD(arena, ranks) = process->rank;
    }
    text_add(&out, ranks.count ? describe_ranks(arena, ranks) : "");
    LIST_EACH (index, processes) {
        const struct process_row *process = process_at(view, *index);
        if (process && !is_known_by_rank(view, process) && others++ < MOST_OTHERS_NAMED)
            text_add_item(&out, process_label(view, process));
    }
    if (others > MOST_OTHERS_NAMED)
        text_printf(&out, " and %zu more", others - MOST_OTHERS_NAMED);
    return (struct process_tag){
        arena_printf(arena, "%s%s", processes.count == 1 ? "only " : "", out.data),
        2 * processes.count <= total, out.data};
}

#define MEASURE(field) offsetof(struct process_row, field)
const struct process_measure process_measures[PROCESS_MEASURE_COUNT] = {
    {"Faults", NULL, MEASURE(totals.faults), format_count, true},
    {"Races", NULL, MEASURE(totals.races), format_count, true},
    {"Errors", NULL, MEASURE(totals.errors), format_count, true},
    {"Leaked", "most leaked", MEASURE(totals.leaked_bytes), format_bytes, true},
    {"Handles leaked", "most handles", MEASURE(totals.leaked_handles), format_count, true},
    {"Peak", "highest peak", MEASURE(totals.peak_bytes), format_bytes, false},
    {"GPU time", "most GPU time", MEASURE(totals.gpu_ns), format_duration, false},
    {"Run time", "slowest", MEASURE(duration_ns), format_duration, false},
};

static struct spread spread_among(struct arena *arena, const struct process_measure *measure,
                                  integer_list values) {
    size_t count = values.count, last = count - 1;
    if (count == 0)
        return (struct spread){.measure = measure};
    sort_items(arena, values.items, count, sizeof *values.items, 0, ascending);
    return (struct spread){measure, values.items[last], values.items[last - count / 2],
                           values.items[last - count * 3 / 4], values.items[0]};
}

struct spread spread_of(const struct view *view, const struct process_measure *measure) {
    integer_list values = {0};
    LIST_EACH (process, view->report->processes)
        *LIST_ADD(view->arena, values) = measure_of(process, measure);
    return spread_among(view->arena, measure, values);
}

/* What a failed process still held is no leak. A launcher, or a compiler's worker, asks CUDA some
 * questions and never uses a GPU. */
static bool is_compared(const struct process_row *process, const struct process_measure *measure) {
    if (measure->is_problem)
        return !has_failed(process) && process->ending != ENDING_RESTARTED;
    return process->totals.peak_bytes > 0 || process->totals.gpu_ns > 0;
}

static const char *whereabouts(const struct view *view, const struct process_row *process) {
    return arena_printf(view->arena, "%s on %s", process_label(view, process),
                        shown(view->arena, process->host));
}

static void add(const struct view *view, struct section *section, const char *label,
                const char *text) {
    *LIST_ADD(view->arena, section->remarks) = (struct row){FORM_TERM, label, .text = text};
}

static void add_highest(const struct view *view, struct section *section,
                        const struct process_measure *measure) {
    struct arena *arena = view->arena;
    integer_list values = {0};
    LIST_EACH (process, view->report->processes)
        if (is_compared(process, measure))
            *LIST_ADD(arena, values) = measure_of(process, measure);
    if (values.count < 2)
        return;
    struct spread spread = spread_among(arena, measure, values);
    struct figure highest = measure->format(spread.highest);
    const struct process_row *first = NULL;
    int64_t ties = -1;
    LIST_EACH (process, view->report->processes)
        if (is_compared(process, measure) && measure_of(process, measure) == spread.highest &&
            ++ties == 0)
            first = process;
    if (!first || spread.highest <= 0 || !measure->superlative)
        return;
    if (spread.highest == spread.lowest)
        add(view, section, measure->superlative, arena_printf(arena, "%s in each", highest.text));
    else
        add(view, section, measure->superlative,
            arena_printf(arena, "%s in %s%s; %s is %s", highest.text, whereabouts(view, first),
                         ties ? arena_printf(arena, " and %s more", format_count(ties).text) : "",
                         values.count == 2 ? "the other's" : "the median",
                         measure->format(spread.median).text));
}

static void add_first_failure(const struct view *view, struct section *section) {
    const struct process_row *first = NULL;
    int64_t origin = earliest_first_call(view->report), first_ns = 0, time_ns;
    LIST_EACH (process, view->report->processes) {
        if (process->first_error_ns == UNKNOWN ||
            __builtin_add_overflow(nanoseconds_between(origin, process->first_call_unix_us),
                                   process->first_error_ns, &time_ns))
            continue;
        if (!first || time_ns < first_ns) {
            first = process;
            first_ns = time_ns;
        }
    }
    if (first && view->report->errors.count + view->report->faults.count)
        add(view, section, "first error",
            arena_printf(view->arena, "%s, %s after the first CUDA call", whereabouts(view, first),
                         format_duration(first_ns).text));
}

const char *unusual_ending(struct arena *arena, const struct process_row *process) {
    if (process->ending == ENDING_RUNNING)
        return process->seen_at == SEEN_AT_INTERRUPT ? "last seen at a signal" : "still running";
    if (process->ending == ENDING_UNREPORTED)
        return "left no report";
    return has_failed(process) ? describe_failure(arena, process->signal, process->exit_status)
                               : NULL;
}

ending_list unusual_endings(const struct view *view) {
    struct arena *arena = view->arena;
    ending_list groups = {0};
    LIST_EACH (process, view->report->processes) {
        const char *ending = unusual_ending(arena, process);
        if (!ending)
            continue;
        struct ending_group *group = LIST_AT(arena, groups, ending, strlen(ending));
        group->ending = ending;
        *LIST_ADD(arena, group->processes) = process - view->report->processes.items;
    }
    return groups;
}

/* A line for each way of ending, since a launcher ends all ranks alike once one has failed. */
static void add_endings(const struct view *view, struct section *section) {
    ending_list groups = unusual_endings(view);
    LIST_EACH (group, groups)
        *LIST_ADD(view->arena, section->remarks) = (struct row){
            FORM_TERM, "ending", group->ending, .processes = tag_of(view, group->processes)};
}

void add_processes(struct view *view) {
    if (view->report->processes.count < 2)
        return;
    struct section *section = add_section(view, "processes", "Processes", SECTION_PROCESSES);
    add_first_failure(view, section);
    add_endings(view, section);
    for (size_t i = 0; i < LENGTH(process_measures); i++)
        add_highest(view, section, &process_measures[i]);
}
