/* Errors and probes, with their causes. */
#include "collect/errors.h"

#include "base/clock.h"
#include "base/text.h"
#include "failures/probes.h"
#include "observers/standstill.h"
#include "record/announced.h"
#include "record/session.h"
#include "report/job/lost_peers.h"
#include "report/names.h"
#include "stack/symbols.h"
#include "support/intern.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MOST_HOLDERS = 5 };

static void add_holder(struct collector *collector, related_list *rows, const struct share *share) {
    const struct group *group = share->group;
    const struct location *at = locate(collector, group->source.stack);
    const char *via =
        group->attribution.library ? group->attribution.library : group->attribution.framework;
    const char *inner = group->traits & INSIDE_POOL ? package_line_of(collector, at) : NULL;
    via = inner ? inner : via;
    struct related_row *row = NULL;
    LIST_EACH (known, *rows)
        row =
            site_key_of(&known->at) == site_key_of(at) && same_text(known->via, via) ? known : row;
    if (!row)
        *(row = LIST_ADD(collector->arena, *rows)) =
            (struct related_row){RELATED_HOLDER, via, .at = *at};
    row->bytes += share->amount.bytes;
    row->count += share->amount.count;
}

static void add_shortage(struct collector *collector, struct error_row *row,
                         const struct shortage *shortage) {
    row->out_of_memory = arena_copy(collector->arena, &shortage->figures, sizeof shortage->figures);
    row->out_of_memory->device = known_device(shortage->figures.device);
    for (size_t i = 0; i < shortage->share_count; i++)
        add_holder(collector, &row->related, &shortage->shares[i]);
    LIST_SORT_BY(collector->arena, row->related, bytes, descending);
    row->related.count = MIN(row->related.count, MOST_HOLDERS);
}

static void add_block(struct collector *collector, struct error_row *row,
                      const struct diagnosis *diagnosis) {
    struct leak_row origin = row_of_group(collector, diagnosis->block.group);
    int64_t bytes = diagnosis->block.bytes;
    if (diagnosis->block_was_freed)
        *LIST_ADD(collector->arena, row->related) = (struct related_row){
            RELATED_FREED, NULL, bytes, 1, *locate(collector, diagnosis->freed_at)};
    *LIST_ADD(collector->arena, row->related) =
        (struct related_row){RELATED_ALLOCATED, origin.via, bytes, 1, origin.at};
}

/* When the runtime refuses a launch before the driver sees it, only nvcc's stub names the
 * kernel. */
static const char *kernel_of_stub(struct arena *arena, const struct location *at) {
    static const char stub[] = "__device_stub_";
    LIST_EACH (frame, at->stack) {
        const char *name = frame->function ? strstr(frame->function, stub) : NULL;
        if (name && starts_with(name += strlen(stub), "_Z"))
            return demangle(arena, arena_copy(arena, name, strcspn(name, "(")));
    }
    return NULL;
}

static void add_launch(struct arena *arena, struct error_row *row,
                       const struct launch_shape *launch) {
    const char *kernel =
        launch->kernel ? demangle(arena, launch->kernel) : kernel_of_stub(arena, &row->at);
    row->kernel = kernel;
    row->explanation =
        arena_printf(arena,
                     "Launch of %s with grid (%u, %u, %u), block (%u, %u, %u) and %s bytes of "
                     "dynamic shared memory.",
                     kernel ? short_function_name(arena, kernel) : "a kernel", launch->grid[0],
                     launch->grid[1], launch->grid[2], launch->block[0], launch->block[1],
                     launch->block[2], format_count((int64_t)launch->shared_bytes).text);
}

struct diagnosis copy_diagnosis(struct collector *collector, const struct failure *failure,
                                struct shortage *shortage) {
    struct diagnosis diagnosis = {0};
    *shortage = (struct shortage){0};
    if (!collector->ledger_is_stuck)
        collector->ledger_is_stuck = !ledger_lock_soon();
    if (failure->diagnosis)
        diagnosis = *failure->diagnosis;
    if (diagnosis.shortage)
        *shortage = *diagnosis.shortage;
    if (!collector->ledger_is_stuck)
        ledger_unlock();
    return diagnosis;
}

static void add_diagnosis(struct collector *collector, struct error_row *row,
                          const struct failure *failure) {
    struct shortage shortage;
    struct diagnosis diagnosis = copy_diagnosis(collector, failure, &shortage);
    row->cause = diagnosis.cause;
    row->reason = diagnosis.reason;
    row->explanation =
        diagnosis.explanation[0] ? arena_text(collector->arena, diagnosis.explanation) : NULL;
    if (diagnosis.block.group)
        add_block(collector, row, &diagnosis);
    if (diagnosis.earlier.role)
        *LIST_ADD(collector->arena, row->related) = (struct related_row){
            diagnosis.earlier.role, NULL, UNKNOWN, 1, *locate(collector, diagnosis.earlier.stack)};
    if (diagnosis.is_launch)
        add_launch(collector->arena, row, &diagnosis.launch);
    else if (diagnosis.launch.kernel)
        row->kernel = demangle(collector->arena, diagnosis.launch.kernel);
    if (diagnosis.shortage)
        add_shortage(collector, row, &shortage);
}

static void add_to_rows(struct collector *collector, error_list *rows,
                        const struct failure *failure, int64_t count, int64_t retried) {
    if (count <= 0)
        return;
    const struct location *at = locate(collector, failure->key.stack);
    uintptr_t key[] = {(uintptr_t)at, (uintptr_t)failure->key.call, (uintptr_t)failure->key.code};
    struct error_row *row = LIST_AT(collector->arena, *rows, key, sizeof key);
    bool began_earlier = collector->only_span && count < LOAD(failure->count);
    if (row->count == 0) {
        *row = (struct error_row){
            .call = call_name(collector, failure->key.call),
            .code = failure->key.code,
            .name = failure->name,
            .message = began_earlier ? NULL : failure->message,
            .time_ns = LOAD(failure->time_ns),
            .via = via_of(collector, attribute(failure->key.stack, NULL), at, NULL),
            .at = *at,
        };
        if (!failure->key.is_probe)
            add_diagnosis(collector, row, failure);
    }
    row->count += count;
    row->retries_succeeded += retried;
}

/* Whether the job ended itself with a failure, as opposed to being stopped or crashing. */
static bool job_has_failed(const struct ending *ending) {
    return has_exited(ending) ? ending->status > 0 && !ending->terminated_by
                              : ending->signal == SIGABRT;
}

static bool has_hidden_pool(const struct framework *framework) {
    return framework->has_hidden_pool &&
           !(framework->no_pool_variable &&
             same_text(getenv(framework->no_pool_variable), framework->no_pool_value));
}

static void note_death_beside_pool(struct collector *collector) {
    const char *name = NULL;
    int64_t bytes = 0;
    LIST_EACH (group, collector->groups) {
        const char *holder = attribution_holder(group->original->attribution);
        if (kind_is(group->original->source.kind, ON_DEVICE) &&
            has_hidden_pool(framework_named(holder))) {
            name = holder;
            bytes += group->at_peak.bytes;
        }
    }
    if (bytes > 0)
        add_blind_spot(collector, "framework-pool",
                       "The job failed, and %s had a pool of %s that cudatrace cannot see into. If "
                       "the job said RESOURCE_EXHAUSTED, that pool was full.",
                       name, format_bytes(bytes).text);
}

/* When a job is stopped, some ranks end before the others, or before those get their signal. */
static bool lost_a_peer_to_the_stop(struct collector *collector, const struct failure *failure) {
    return may_be_lost_peer(call_name(collector, failure->key.call), failure->name) &&
           standstill_signal_came_by(session.start_ns + LOAD(failure->time_ns) + SECOND);
}

static void add_failure(struct collector *collector, const struct failure *failure) {
    struct report *report = collector->report;
    int64_t retried = LOAD(failure->retries_succeeded), count = LOAD(failure->count);
    if (collector->only_span) {
        count = span_share_of(&failure->count_in_span, count);
        retried = MIN(span_share_of(&failure->retries_in_span, retried), count);
    }
    if (count == 0)
        return;
    struct attribution by = attribute(failure->key.stack, NULL);
    /* A failure is no error if a library or a framework retried the call with success. */
    int64_t handled = by.library || by.framework ? retried : 0;
    if (failure->key.is_probe) {
        int64_t unhandled = probe_unhandled_count(failure, job_has_failed(collector->ending));
        handled = MAX(count - unhandled, 0);
    }
    if (collector->ending->routine && is_left_to_cache(collector, failure))
        handled = count = retried; /* the outcome of the rest is not known yet */
    if (failure->is_of_pool)
        handled = count - (failure == announced.open_shortage && job_has_failed(collector->ending));
    if (lost_a_peer_to_the_stop(collector, failure))
        handled = count;
    if (!collector->only_span)
        add_to_rows(collector, &report->probes, failure, handled, retried);
    add_to_rows(collector, &report->errors, failure, count - handled,
                retried > handled ? retried - handled : 0);
}

void collect_errors(struct collector *collector) {
    if (collector->ending->only_failure) {
        add_failure(collector, collector->ending->only_failure);
        return;
    }
    INTERN_EACH (const struct failure, failure, error_table)
        add_failure(collector, failure);
    INTERN_EACH (const struct failure, failure, probe_table)
        add_failure(collector, failure);
    if (job_has_failed(collector->ending))
        note_death_beside_pool(collector);
}
