#include "report/job/lost_peers.h"

#include "report/diagnosis/endings.h"

/* Older versions of NCCL call a closed connection a system error. */
bool may_be_lost_peer(const char *call, const char *status) {
    return same_text(status, "ncclRemoteError") ||
           (same_text(status, "ncclSystemError") && same_text(call, "ncclCommGetAsyncError"));
}

static bool ended_by_itself(const struct process_row *process) {
    bool has_failure = or_zero(process->signal) || or_zero(process->exit_status);
    return process->ending == ENDING_UNREPORTED ||
           (has_failure && process->ending != ENDING_DISMISSED && !was_stopped(process));
}

bool has_failed_peer(struct arena *arena, const struct report *report, bool among_replaced) {
    process_list all = report->processes;
    bool *has_lost_one = arena_alloc(arena, all.count * sizeof *has_lost_one);
    LIST_EACH (error, report->errors)
        LIST_EACH (index, error->processes)
            if ((uint64_t)*index < all.count && may_be_lost_peer(error->call, error->name))
                has_lost_one[*index] = true;
    LIST_EACH (process, all)
        if (!has_lost_one[process - all.items] && ended_by_itself(process) &&
            (process->ending == ENDING_RESTARTED) == among_replaced)
            return true;
    return false;
}
