/* An NCCL kernel runs until the last rank arrives, so the others wait for the rank whose kernels
 * take the least time. Only durations are compared, since the hosts' clocks may differ. */
#include "base/clock.h"
#include "report/job/causes.h"

#include <stdlib.h>

enum { FEWEST_LAUNCHES = 10, MOST_NAMED = 8, SMALLEST_SHARE_OF_RUN = 50, LAUNCH_TOLERANCE = 50 };
static const int64_t SMALLEST_DELAY = 100 * MILLISECOND;

struct timed_rank {
    int64_t nccl_ns, launches;
    const struct member *member;
};
typedef LIST(struct timed_rank) timed_list;

static timed_list timed_ranks(struct lineup *lineup) {
    const struct team *largest = NULL;
    timed_list timed = {0};
    LIST_EACH (team, lineup->teams)
        if (!(*team)->shares_a_process &&
            (!largest || (*team)->members.count > largest->members.count))
            largest = *team;
    for (size_t i = 0; largest && i < largest->members.count; i++) {
        const struct member *member = largest->members.items[i];
        const struct totals *totals = &member->rank->process->totals;
        if (totals->nccl_ns >= 0 && totals->nccl_launches >= FEWEST_LAUNCHES)
            *LIST_ADD(lineup->arena, timed) =
                (struct timed_rank){totals->nccl_ns, totals->nccl_launches, member};
    }
    LIST_SORT_BY(lineup->arena, timed, nccl_ns, ascending);
    return timed;
}

/* Its last kernel waited for a call that never came, until the communicator was aborted. */
static bool was_left_waiting(const struct member *member, const struct member *by) {
    return member->row->state == COMMUNICATOR_ABORTED &&
           member->row->collectives > by->row->collectives;
}

/* The median of the other ranks that launched about as many; UNKNOWN if there are none. */
static int64_t usual_time(struct arena *arena, timed_list timed, const struct timed_rank *own) {
    integer_list times = {0};
    LIST_EACH (other, timed)
        if (other != own && !was_left_waiting(other->member, own->member) &&
            llabs(other->launches - own->launches) <= own->launches / LAUNCH_TOLERANCE + 1)
            *LIST_ADD(arena, times) = other->nccl_ns;
    return times.count ? times.items[(times.count - 1) / 2] : UNKNOWN;
}

/* The commonest of the recent calls on the rank's busiest communicator. */
static const struct operation_row *commonest_call(struct arena *arena, const struct rank *rank) {
    const struct member *busiest = rank->members.items[0];
    const struct operation_row *commonest = rank->last_call;
    struct arena_map counts = {0};
    uintptr_t most = 0;
    LIST_EACH (member, rank->members)
        busiest = (*member)->row->collectives > busiest->row->collectives ? *member : busiest;
    for (size_t i = 0; busiest->row->collectives > 0 && i < busiest->row->history.count; i++) {
        const struct operation_row *call =
            collective_of(busiest, busiest->row->collectives - (int64_t)i).operation;
        uintptr_t key = (uintptr_t)call, count = ++*arena_map_at(arena, &counts, &key, sizeof key);
        if (call && count > most) {
            most = count;
            commonest = call;
        }
    }
    return commonest;
}

void find_late_ranks(struct lineup *lineup) {
    struct arena *arena = lineup->arena;
    timed_list timed = timed_ranks(lineup);
    for (size_t i = 0; i < timed.count && i < MOST_NAMED; i++) {
        const struct timed_rank *own = &timed.items[i];
        const struct rank *rank = own->member->rank;
        int64_t usual_ns = usual_time(arena, timed, own);
        int64_t late_ns = usual_ns == UNKNOWN ? 0 : usual_ns - own->nccl_ns;
        if (late_ns < SMALLEST_DELAY || late_ns < own->nccl_ns ||
            late_ns < rank->process->duration_ns / SMALLEST_SHARE_OF_RUN)
            continue;
        const struct operation_row *call = commonest_call(arena, rank);
        struct finding_row *row = LIST_ADD(arena, lineup->report->findings);
        *row = (struct finding_row){
            RULE_LATE_RANK,
            call ? call->call : NULL,
            "The other ranks' NCCL kernels wait for this one. Look at what it does between "
            "collectives: slower input, more work, logging, or a slower GPU.",
            .count = own->launches,
            .host_ns = late_ns,
            .driver_bytes = UNKNOWN,
            .rank = rank->number,
            .late_ns = late_ns};
        row->at = call ? call->at : row->at;
        *LIST_ADD(arena, row->processes) = rank - lineup->ranks.items;
    }
}
