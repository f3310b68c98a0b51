/* A report's processes as the ranks of a job, with each communicator's members side by side.
 * Every time is an age or a length by one process's own clock. */
#pragma once

#include "report/report.h"

struct rank {
    const struct process_row *process;
    int64_t number; /* the launcher's, or else that in its first communicator; may be UNKNOWN */
    LIST(const struct thread_row *) threads;
    LIST(struct member *) members;
    bool is_blocked; /* it has a stall of its own */
    bool has_aborted;
    /* Its newest NCCL call, the age of that, and how long it usually goes without one. */
    const struct operation_row *last_call;
    int64_t last_thread, quiet_ns, usual_gap_ns;
    /* What the search for a cause has found so far. */
    bool is_explained, is_waiting, is_absent, is_ahead_of_a_failure;
};

struct member {
    struct rank *rank;
    const struct communicator_row *row;
    struct team *team;
    int64_t position; /* its rank in the communicator, or UNKNOWN */
};

struct team {
    LIST(struct member *) members; /* those with a report, by position if that is known */
    int64_t size;                  /* or UNKNOWN */
    bool is_comparable;            /* all members have counted the same calls */
    bool shares_a_process;
};

struct lineup {
    struct arena *arena;
    struct report *report;
    LIST(struct rank) ranks; /* one for each process */
    LIST(struct team *) teams;
};

struct lineup lineup_of(struct arena *arena, const struct report *report);

/* What the user calls this member's rank. */
static inline int64_t number_of(const struct member *member) {
    return member->team->shares_a_process ? member->position : member->rank->number;
}

struct dated_call {
    const struct operation_row *operation; /* NULL if it is no longer kept */
    int64_t age_ns;                        /* at least that, then */
};

/* Collectives are numbered from 1. Number 0 is the call that made the communicator. */
struct dated_call collective_of(const struct member *member, int64_t number);
struct dated_call newest_of(const struct member *member, const struct transfer_row *transfers);

/* The thread that best shows where the rank is, or NULL. `issuer` is a thread that calls NCCL. */
const struct thread_row *telling_thread(const struct rank *rank, int64_t issuer);
