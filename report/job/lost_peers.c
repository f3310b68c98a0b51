#include "report/job/lost_peers.h"

#include "report/diagnosis/endings.h"
#include "report/job/causes.h"

/* Older versions of NCCL call a closed connection a system error. */
bool may_be_lost_peer(const char *call, const char *status) {
    return same_text(status, "ncclRemoteError") ||
           (same_text(status, "ncclSystemError") && same_text(call, "ncclCommGetAsyncError"));
}

/* A launcher fails whenever its job does, so it must be a rank. */
static bool ended_by_itself(const struct process_row *process) {
    bool has_failure = or_zero(process->signal) || or_zero(process->exit_status);
    if (process->rank == UNKNOWN && process->totals.nccl_launches <= 0)
        return false;
    return process->ending == ENDING_UNREPORTED ||
           (has_failure && process->ending != ENDING_DISMISSED && !was_stopped(process));
}

/* A flag for each process. */
static const bool *who_lost_a_peer(struct arena *arena, const struct report *report) {
    bool *flags = arena_alloc(arena, report->processes.count * sizeof *flags);
    LIST_EACH (error, report->errors)
        LIST_EACH (index, error->processes)
            if ((uint64_t)*index < report->processes.count &&
                may_be_lost_peer(error->call, error->name))
                flags[*index] = true;
    return flags;
}

/* Whether a rank failed or vanished by itself, and had lost no peer. */
static bool another_failed(process_list all, const bool *has_lost_one, bool among_replaced) {
    LIST_EACH (process, all)
        if (!has_lost_one[process - all.items] && ended_by_itself(process) &&
            (process->ending == ENDING_RESTARTED) == among_replaced)
            return true;
    return false;
}

bool replaced_rank_failed(struct arena *arena, const struct report *report) {
    return another_failed(report->processes, who_lost_a_peer(arena, report), true);
}

/* A rank that met a fault of the network also dies, or misses its next call. */
static bool may_follow_from_the_error(const struct report *report, const struct stall_row *stall,
                                      const bool *has_lost_one) {
    LIST_EACH (index, stall->processes)
        if ((uint64_t)*index < report->processes.count && has_lost_one[*index])
            return stall->cause == STALL_DIED || stall->cause == STALL_DID_NOT_ARRIVE;
    return false;
}

bool explains_lost_peers(struct arena *arena, const struct report *report) {
    const bool *has_lost_one = who_lost_a_peer(arena, report);
    LIST_EACH (stall, report->stalls)
        if (!report->process && is_cause_of_job(stall) &&
            !may_follow_from_the_error(report, stall, has_lost_one))
            return true;
    return another_failed(report->processes, has_lost_one, false);
}
