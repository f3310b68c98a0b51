/* The report's threads and stalls. */
#include "collect/collect.h"
#include "failures/dump_file.h"
#include "hangs/moment.h"
#include "observers/standstill.h"
#include "report/names.h"
#include "support/peek.h"

#include <signal.h>
#include <sys/param.h>

static const char *name_of(struct collector *collector, const struct function *call) {
    return call ? call_name(collector, function_symbol(call)) : NULL;
}

static void collect_threads(struct collector *collector, whereabouts_list threads,
                            int64_t time_ns) {
    struct report *report = collector->report;
    LIST_EACH (thread, threads) {
        /* A thread outside CUDA must not cause the hint to build a library with -g. */
        const char *without_lines = collector->module_without_lines;
        const struct location *at = locate(collector, thread->stack);
        if (!thread->call)
            collector->module_without_lines = without_lines;
        /* After writing a fault's dump, the driver aborts on a thread of its own. */
        if (thread->has_failed && !at->site && dump_is_expected && report->faults.count &&
            collector->ending->signal == SIGABRT)
            continue;
        if (thread->call || at->site || thread->stack->python_count || thread->has_failed ||
            thread->still_since_ns)
            *LIST_ADD(collector->arena, report->threads) = (struct thread_row){
                .call = name_of(collector, thread->call),
                .thread = thread->thread ? thread->thread : UNKNOWN,
                .inside_ns = thread->call ? MAX(time_ns - thread->start_ns, 0) : UNKNOWN,
                .failed = thread->has_failed,
                .still_ns = thread->still_since_ns ? time_ns - thread->still_since_ns : UNKNOWN,
                .may_be_idle = thread->still_since_ns && thread->may_be_idle,
                .worker = thread->is_worker,
                .at = *at};
    }
    LIST_SORT_BY(collector->arena, report->threads, inside_ns, descending);
}

static const struct location *place_of_thread(const struct report *report, pid_t id) {
    static const struct location nowhere;
    LIST_EACH (thread, report->threads)
        if (thread->thread == id)
            return &thread->at;
    return &nowhere;
}

/* Whether all are one kernel from one place, perhaps on several streams. */
static bool are_all_alike(launch_list launches) {
    LIST_EACH (launch, launches)
        if (!same_text(launch->kernel, launches.items[0].kernel) ||
            launch->at.stack.items != launches.items[0].at.stack.items)
            return false;
    return launches.count > 0;
}

static void describe_kernels(struct collector *collector, const struct stall *stall,
                             struct stall_row *row) {
    struct arena *arena = collector->arena;
    LIST_EACH (suspect, stall->suspects)
        add_suspect(collector, &row->suspects, suspect);
    if (row->suspects.items && are_all_alike(row->suspects)) {
        row->kernel = row->suspects.items[0].kernel;
        row->at = row->suspects.items[0].at.site ? row->suspects.items[0].at : row->at;
    }
    if (stall->cause == STALL_COLLECTIVE)
        row->explanation = "an NCCL call has not finished on the GPU";
    else if (row->kernel)
        row->explanation = arena_printf(arena, "%s is still running",
                                        kernel_title(arena, row->kernel, NAME_WIDTH));
    else
        row->explanation = "the GPU has not finished its work";
}

static void describe_loading(struct collector *collector, const struct stall *stall,
                             struct stall_row *row) {
    struct arena *arena = collector->arena;
    LIST_EACH (suspect, stall->suspects)
        add_suspect(collector, &row->suspects, suspect);
    row->explanation =
        arena_printf(arena, "a kernel's first launch cannot load its code until %s has ended",
                     row->suspects.items && are_all_alike(row->suspects)
                         ? kernel_title(arena, row->suspects.items[0].kernel, NAME_WIDTH)
                         : "the GPU's earlier work");
}

static struct stall_row row_of_stall(struct collector *collector, const struct moment *moment,
                                     const struct stall *stall) {
    struct arena *arena = collector->arena;
    const struct location *waiting = place_of_thread(collector->report, stall->thread);
    const char *call = name_of(collector, stall->call);
    struct stall_row row = {.cause = stall->cause,
                            .rank = collector->report->process->rank,
                            .waited_ns = moment->time_ns - stall->since_ns,
                            .at = *waiting};
    if (stall->cause == STALL_CALL) {
        row.explanation = arena_printf(arena, "%s has not returned", call);
    } else if (stall->cause == STALL_CALLBACK) {
        row.explanation = "a host function has not returned";
        row.at = *locate(collector, stall->stack);
    } else if (stall->cause == STALL_LAZY_LOADING) {
        describe_loading(collector, stall, &row);
    } else {
        describe_kernels(collector, stall, &row);
    }
    if (waiting->site || call)
        *LIST_ADD(arena, row.related) = (struct party_row){
            .role = call ? PARTY_WAITS : PARTY_IS, .call = call, .bytes = UNKNOWN, .at = *waiting};
    return row;
}

static bool has_ended_well(const struct ending *ending) {
    return ending->how != ENDING_RUNNING && ending->how != ENDING_SIGNAL && ending->status == 0;
}

/* A process that was asked to end and did so with 0 is a service, unless a thread was surely stuck.
 * A stall or a crash says more, and a snapshot that the user asks for shows the present. */
static const struct standstill *standstill_to_show(const struct ending *ending,
                                                   const struct moment *moment) {
    const struct standstill *standstill = standstill_at_signal();
    if (!standstill || moment->stalls.count || moment->seen_at == SEEN_AT_ABORT ||
        ending->interruption.is_own_failure ||
        (ending->how == ENDING_RUNNING && !ending->files_only))
        return NULL;
    LIST_EACH (thread, standstill->threads)
        if (thread->still_since_ns && !(thread->may_be_idle && has_ended_well(ending)))
            return standstill;
    return NULL;
}

void collect_moment(struct collector *collector) {
    const struct ending *ending = collector->ending;
    struct report *report = collector->report;
    bool is_unfinished = ending->how == ENDING_RUNNING || ending->how == ENDING_SIGNAL;
    struct moment_flags flags = {
        .interruption = ending->interruption,
        .is_snapshot = ending->how == ENDING_RUNNING && !ending->interruption.thread,
        .is_routine = ending->routine || ending->for_stall,
        .is_asked_for = ending->how == ENDING_RUNNING && !ending->routine && !ending->for_stall &&
                        !ending->files_only,
        .is_sigabrt = ending->signal == SIGABRT,
        .with_threads = is_unfinished || (communication.made && !has_ended_well(ending)),
        /* The report holds one lock. Any other is held by the code that a signal interrupted. If
           that code is to go on, no watchdog ends a wait for the loader or for malloc. */
        .may_lock =
            locks_held <= 1 && !(ending->how == ENDING_RUNNING && ending->interruption.thread)};
    const struct moment *moment = moment_for_report(collector->arena, flags);
    report->process->seen_at = moment->seen_at;
    report->process->asked_to_end = standstill_saw_signal();
    report->process->patience_ns = moment->patience_ns;
    collect_communicators(collector, moment);
    const struct standstill *standstill = standstill_to_show(ending, moment);
    if (standstill)
        collect_threads(collector, standstill->threads, standstill->ended_ns);
    else
        collect_threads(collector, moment->threads, moment->time_ns);
    LIST_EACH (stall, moment->stalls)
        if (!has_ended_well(ending))
            *LIST_ADD(collector->arena, report->stalls) = row_of_stall(collector, moment, stall);
    report->process->stalled = report->stalls.count > 0;
    if (flags.with_threads && peek_is_forbidden())
        add_note(collector, NOTE_LIMIT,
                 "A sandbox forbids the process to read its own memory, so the threads' stacks are "
                 "unknown. Only a thread inside CUDA is shown, with the caller of that call.");
    if (is_unfinished)
        collect_last_launches(collector);
}
