/* What only a merged report has: which process did what. */
#include "report/text/processes.h"

enum { MOST_RUNS_NAMED = 6 };

static const struct process_row *process_at(const struct writer *writer, int64_t index) {
    return (uint64_t)index < writer->report->processes.count
               ? &writer->report->processes.items[index]
               : NULL;
}

/* A rank's workers inherit its number. The processes are in order of rank. */
static bool is_known_by_rank(const struct writer *writer, const struct process_row *process) {
    int64_t index = process - writer->report->processes.items;
    const struct process_row *before = process_at(writer, index - 1);
    const struct process_row *after = process_at(writer, index + 1);
    return process->rank != UNKNOWN && !(before && before->rank == process->rank) &&
           !(after && after->rank == process->rank);
}

const char *process_label(const struct writer *writer, const struct process_row *process) {
    struct arena *arena = writer->out->arena;
    long long rank = process->rank, pid = or_zero(process->pid);
    if (is_known_by_rank(writer, process))
        return arena_printf(arena, "rank %lld", rank);
    return rank == UNKNOWN ? arena_printf(arena, "pid %lld", pid)
                           : arena_printf(arena, "rank %lld (pid %lld)", rank, pid);
}

static bool follows(const struct writer *writer, const struct process_row *a,
                    const struct process_row *b) {
    return b && is_known_by_rank(writer, a) && is_known_by_rank(writer, b) && b->rank > a->rank &&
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
        while (i + 1 < indices.count &&
               follows(writer, last, process_at(writer, indices.items[i + 1])))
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

int64_t earliest_first_call(const struct report *report) {
    int64_t earliest = UNKNOWN;
    LIST_EACH (process, report->processes)
        if (process->first_call_unix_us != UNKNOWN &&
            (earliest == UNKNOWN || process->first_call_unix_us < earliest))
            earliest = process->first_call_unix_us;
    return earliest;
}

int64_t nanoseconds_between(int64_t from_unix_us, int64_t to_unix_us) {
    int64_t span;
    bool known = from_unix_us != UNKNOWN && to_unix_us != UNKNOWN &&
                 !__builtin_sub_overflow(to_unix_us, from_unix_us, &span) &&
                 !__builtin_mul_overflow(span, 1000, &span);
    return known ? span : 0;
}

#define MEASURE(field) offsetof(struct process_row, field)
const struct process_measure process_measures[PROCESS_MEASURE_COUNT] = {
    {"Leaked", "most leaked", MEASURE(leaked_bytes), format_bytes},
    {"Handles leaked", "most handles", MEASURE(leaked_handles), format_count},
    {"Peak", "highest peak", MEASURE(peak_bytes), format_bytes},
    {"GPU time", "most GPU time", MEASURE(gpu_ns), format_duration},
    {"Run time", "slowest", MEASURE(duration_ns), format_duration},
};

static int descending(const void *a, const void *b) {
    return larger_first(*(const int64_t *)a, *(const int64_t *)b);
}

struct spread spread_of(const struct writer *writer, const struct process_measure *measure) {
    struct arena *arena = writer->out->arena;
    struct spread spread = {0};
    integer_list values = {0};
    LIST_EACH (process, writer->report->processes)
        *LIST_ADD(arena, values) = measure_of(process, measure);
    LIST_SORT(arena, values, descending);
    if (values.count)
        spread =
            (struct spread){values.items[0], values.items[values.count / 2],
                            values.items[values.count * 3 / 4], values.items[values.count - 1]};
    return spread;
}

static const char *whereabouts(const struct writer *writer, const struct process_row *process) {
    return arena_printf(writer->out->arena, "%s on %s", process_label(writer, process),
                        shown(writer, process->host));
}

static void add(const struct writer *writer, standout_list *list, const char *title,
                const char *text) {
    *LIST_ADD(writer->out->arena, *list) = (struct standout){title, text};
}

static void add_highest(const struct writer *writer, standout_list *list,
                        const struct process_measure *measure) {
    struct arena *arena = writer->out->arena;
    struct spread spread = spread_of(writer, measure);
    struct figure highest = measure->format(spread.highest);
    const struct process_row *first = NULL;
    int64_t ties = 0;
    LIST_EACH (process, writer->report->processes) {
        if (measure_of(process, measure) != spread.highest)
            continue;
        ties += first != NULL;
        first = first ? first : process;
    }
    if (!first || spread.highest <= 0)
        return;
    if (spread.highest == spread.lowest)
        add(writer, list, measure->superlative, arena_printf(arena, "%s in each", highest.text));
    else
        add(writer, list, measure->superlative,
            arena_printf(arena, "%s in %s%s; %s is %s", highest.text, whereabouts(writer, first),
                         ties ? arena_printf(arena, " and %s more", format_count(ties).text) : "",
                         writer->report->processes.count == 2 ? "the other's" : "the median",
                         measure->format(spread.median).text));
}

static void add_first_failure(const struct writer *writer, standout_list *list) {
    const struct process_row *first = NULL;
    int64_t origin = earliest_first_call(writer->report), first_ns = 0, time_ns;
    LIST_EACH (process, writer->report->processes) {
        if (process->first_error_ns == UNKNOWN ||
            __builtin_add_overflow(nanoseconds_between(origin, process->first_call_unix_us),
                                   process->first_error_ns, &time_ns))
            continue;
        if (!first || time_ns < first_ns) {
            first = process;
            first_ns = time_ns;
        }
    }
    if (first)
        add(writer, list, "first error",
            arena_printf(writer->out->arena, "%s, %s after the first CUDA call",
                         whereabouts(writer, first), format_duration(first_ns).text));
}

const char *unusual_ending(const struct writer *writer, const struct process_row *process) {
    struct arena *arena = writer->out->arena;
    if (process->signal != UNKNOWN)
        return arena_printf(arena, "signal %lld", (long long)process->signal);
    if (or_zero(process->exit_status) != 0)
        return arena_printf(arena, "status %lld", (long long)process->exit_status);
    return same_text(process->ending, "running") ? "snapshot only" : NULL;
}

/* A line for each way of ending, since a launcher ends all ranks alike once one has failed. */
static void add_endings(const struct writer *writer, standout_list *list) {
    struct arena *arena = writer->out->arena;
    struct arena_map positions = {0};
    LIST(struct alike {
        const char *ending;
        integer_list processes;
    })
    groups = {0};
    LIST_EACH (process, writer->report->processes) {
        const char *ending = unusual_ending(writer, process);
        if (!ending)
            continue;
        uintptr_t *position = arena_map_at(arena, &positions, ending, strlen(ending));
        if (*position == 0) {
            LIST_ADD(arena, groups)->ending = ending;
            *position = groups.count;
        }
        struct alike *group = &groups.items[*position - 1];
        *LIST_ADD(arena, group->processes) = process - writer->report->processes.items;
    }
    LIST_EACH (group, groups)
        add(writer, list, "ending",
            arena_printf(arena, "%s%s", group->ending, which_processes(writer, group->processes)));
}

/* A rank that SIGKILL ended leaves nothing but a gap among the others. */
static void add_missing_ranks(const struct writer *writer, standout_list *list) {
    struct text gaps = {.arena = writer->out->arena};
    int64_t next = 0, runs = 0;
    LIST_EACH (process, writer->report->processes) {
        if (process->rank < next || process->rank == INT64_MAX)
            continue;
        if (process->rank > next && runs++ < MOST_RUNS_NAMED) {
            bool several = process->rank - 1 > next;
            text_printf(&gaps, "%srank%s %lld", gaps.length ? ", " : "", several ? "s" : "",
                        (long long)next);
            if (several)
                text_printf(&gaps, "-%lld", (long long)process->rank - 1);
        }
        next = process->rank + 1;
    }
    if (runs > MOST_RUNS_NAMED)
        text_add(&gaps, " and more");
    if (runs)
        add(writer, list, "no report", gaps.data);
}

standout_list standouts(const struct writer *writer) {
    standout_list list = {0};
    if (writer->report->processes.count < 2)
        return list;
    add_first_failure(writer, &list);
    add_missing_ranks(writer, &list);
    add_endings(writer, &list);
    for (size_t i = 0; i < LENGTH(process_measures); i++)
        add_highest(writer, &list, &process_measures[i]);
    return list;
}

void write_processes(const struct writer *writer) {
    standout_list list = standouts(writer);
    if (list.count)
        write_heading(writer, "Processes");
    LIST_EACH (standout, list)
        text_printf(writer->out, "  %-14s %s\n", standout->title, standout->text);
}
