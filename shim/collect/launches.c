/* Kernel faults with their suspects, and the last launches. */
#include "collect/suspects.h"
#include "failures/dump_file.h"
#include "gpu/kernels.h"
#include "record/session.h"
#include "streams/suspects.h"
#include "table/table.h"

#include <sys/param.h>

enum { MOST_LAST_LAUNCHES = 16 };

/* Joins the suspect to an equal row, since different raw stacks may give the same frames. */
void add_suspect(struct collector *collector, launch_list *rows, const struct suspect *suspect) {
    struct launch_row fresh = row_of_launch(collector, suspect);
    LIST_EACH (row, *rows) {
        if (row->at.stack.items == fresh.at.stack.items && same_text(row->kernel, fresh.kernel) &&
            same_text(row->stream, fresh.stream)) {
            row->count += fresh.count;
            return;
        }
    }
    *LIST_ADD(collector->arena, *rows) = fresh;
}

/* The kernel is known if it is the only suspect, or an assert names it; the line if it has one. */
static void name_the_guilty(struct arena *arena, struct fault_row *row) {
    const struct launch_row *first = row->suspects.items;
    size_t named = 0, same_kernel = 0;
    LIST_EACH (suspect, row->suspects) {
        named += suspect->evidence == EVIDENCE_NAMED_BY_ASSERT;
        same_kernel += suspect->evidence == EVIDENCE_NAMED_BY_ASSERT &&
                       same_text(suspect->kernel, first->kernel);
    }
    bool is_whole = row->suspects_omitted == 0;
    if (named && named == same_kernel)
        row->kernel = first->kernel;
    row->certain |= named == 1 && is_whole && !session.was_paused;
    if (!row->certain && (row->suspects.count != 1 || !is_whole))
        return;
    row->kernel = first->kernel;
    row->at = first->at;
    LIST_EACH (related, first->related)
        if (related->role == RELATED_REPLAYED)
            *LIST_ADD(arena, row->related) =
                (struct related_row){RELATED_CAPTURED, NULL, UNKNOWN, 1, first->at};
}

static struct fault_row row_of_fault(struct collector *collector, const struct fault *fault,
                                     const struct failed_assert *failed) {
    const struct sighting *first = &fault->first;
    struct fault_row row = {
        .name = first->name,
        .seen_by = call_name(collector, first->call),
        .message = first->message,
        .code = first->code,
        .count = LOAD(fault->count),
        .device = known_device(first->device),
        .time_ns = first->time_ns,
        .condition = failed ? failed->condition : NULL,
        .asserted_at = failed ? failed->place : NULL,
        .certain = fault->certain && fault->suspect_count == 1,
        .suspects = rank_suspects(collector, fault, failed),
        .suspects_omitted = fault->suspects_omitted,
    };
    name_the_guilty(collector->arena, &row);
    if (first->call)
        *LIST_ADD(collector->arena, row.related) =
            (struct related_row){RELATED_SEEN, NULL, UNKNOWN, 1, *locate(collector, first->stack)};
    return row;
}

static bool is_known_healthy(const struct context *context) {
    (void)context;
    return false;
}

/* The job may abort before any call returns the fault. A call may also still do so, after this
 * report, so the fault is not recorded. */
static void add_unseen_assert(struct collector *collector, const struct failed_assert *failed) {
    struct sighting sighting = {.code = CUDA_ERROR_ASSERT,
                                .name = status_name(API_RUNTIME, CUDA_ERROR_ASSERT),
                                .device = NO_DEVICE,
                                .time_ns = clock_ns() - session.start_ns};
    struct fault fault = fault_describe(collector->arena, &sighting,
                                        (struct fault_clues){is_known_healthy, kernels_unloads});
    *LIST_ADD(collector->arena, collector->report->faults) =
        row_of_fault(collector, &fault, failed);
}

void collect_faults(struct collector *collector) {
    const struct failed_assert *unclaimed = asserts_first(collector->arena);
    INTERN_EACH (const struct fault, fault, fault_table) {
        /* While the driver writes a core dump, it calls a failed assert a failed launch. */
        bool may_be_assert = fault->first.code == CUDA_ERROR_ASSERT ||
                             (fault->first.code == CUDA_ERROR_LAUNCH_FAILED && dump_is_expected);
        const struct failed_assert *failed = may_be_assert ? unclaimed : NULL;
        unclaimed = failed ? NULL : unclaimed;
        if (collector->only_span && span_share_of(&fault->signs_in_span, fault_signs(fault)) == 0)
            continue;
        if (!collector->ending->only_fault || collector->ending->only_fault == fault)
            *LIST_ADD(collector->arena, collector->report->faults) =
                row_of_fault(collector, fault, failed);
    }
    if (unclaimed && !collector->only_span && !intern_first(&fault_table))
        add_unseen_assert(collector, unclaimed);
}

struct dated_launch {
    int64_t time_ns;
    struct suspect launch;
};

void collect_last_launches(struct collector *collector) {
    LIST(struct dated_launch) all = {0};
    const struct burst *burst;
    INTERN_EACH (const struct stream_history, history, history_table)
        for (size_t age = 0; age < MOST_LAST_LAUNCHES && (burst = history_burst(history, age));
             age++)
            *LIST_ADD(collector->arena, all) = (struct dated_launch){
                burst->time_ns,
                {burst->kernel, burst->stack, history, MAX(unfinished_in(burst, 0), 1)}};
    LIST_SORT_BY(collector->arena, all, time_ns, descending);
    for (size_t i = 0; i < all.count && i < MOST_LAST_LAUNCHES; i++)
        *LIST_ADD(collector->arena, collector->report->last_launches) =
            row_of_launch(collector, &all.items[i].launch);
}
