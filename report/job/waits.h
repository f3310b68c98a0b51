/* Who waits for whom: the calls that some ranks have made and others have not. */
#pragma once

#include "report/job/lineup.h"

struct waiter {
    struct rank *rank;
    int64_t number, thread;
    struct dated_call call;
};

struct absentee {
    struct rank *rank;
    int64_t number, thread;
    bool is_overdue; /* a healthy job would not show this */
};

struct wait {
    const char *goal; /* "ncclAllReduce, collective 6" */
    LIST(struct waiter) waiters;
    LIST(struct absentee) absentees;
    int64_t longest_ns;
    bool holds_up;   /* a waiter stood still, or gave up */
    bool is_overdue; /* for any absentee */
};
typedef LIST(struct wait) wait_list;

/* Also marks the ranks that wait, and those that they wait for. */
wait_list find_waits(struct lineup *lineup);

/* By a crash, an abort or a failing status, which no signal from outside brought about. */
bool has_failed_by_itself(const struct process_row *process);

/* Whether a signal from outside had ended it well before the wait was over. */
bool was_ended_early(const struct rank *rank, const struct wait *wait);
