/* The one record of each stream: what it was given, what is known to have finished, and what it
 * waits for. It is read without a lock, and asks the driver nothing. */
#pragma once

#include "base/lock.h"
#include "gpu/contexts.h"
#include "record/faults.h"
#include "support/intern.h"

enum { MOST_DEPENDENCIES = 8 };
#define A_GRAPH "a graph" /* in place of a kernel's name */

/* What a stream is given is numbered from 1 in each of these, in the order that the calls return.
 * Transfers are copies and memsets. Orderings are waits for events, and stream-ordered frees. */
enum sequence { LAUNCHES, TRANSFERS, ORDERINGS, SEQUENCE_COUNT };

/* All that a stream had been given at some time. */
struct stream_point {
    struct stream_history *history; /* NULL if that is not known */
    uint64_t counts[SEQUENCE_COUNT];
    unsigned
        generation; /* the history's; or 0 if it speaks for all, as a wait for a context does */
};

/* Consecutive launches of one kernel or graph from one place. Others may read it as it changes. */
struct burst {
    _Atomic(const char *) kernel;  /* mangled */
    _Atomic(const void *) subject; /* as in the key of its work */
    _Atomic(const struct stack *) stack;
    atomic_uint_least64_t first, last; /* the launches' numbers */
    atomic_int_least64_t time_ns;      /* of the last */
};

static inline bool burst_holds(const struct burst *burst, uint64_t number) {
    return burst->first <= number && number <= burst->last;
}

struct stream_history {
    struct stream_key {
        CUstream stream;
        const struct context *context; /* for default streams only */
        const struct thread *thread;   /* for a thread's own default stream only */
    } key;
    struct lock lock; /* for adding, and for the dependencies and orphans */
    /* From the stream's first work, which shows that its handle is good, until it is destroyed.
     * The driver reuses handles, and the record is reused with them. */
    atomic_bool is_open;
    atomic_bool is_blocking, has_dependent_launches;
    atomic_uint_least64_t given[SEQUENCE_COUNT], finished[SEQUENCE_COUNT];
    atomic_uint_least64_t transfers_begun; /* a copy can be running long before its call returns */
    /* When a launch was last found to have finished. It is stored before `finished` and read after
     * it, so that progress never seems older than it is. */
    atomic_int_least64_t progress_ns;

    _Atomic(struct burst *) bursts; /* a ring */
    atomic_uint_least64_t burst_count;
    size_t ring_length;
    _Atomic(struct work *) newest_work;

    /* The line and time of the first work since a reader last cleared the line. */
    _Atomic(const struct stack *) first_line;
    atomic_int_least64_t first_line_ns;

    _Atomic(struct context *) context; /* stays when the stream is destroyed: its work goes on */
    /* A stream that is destroyed with work under way leaves it orphaned, and begins a generation.
     * The next stream gets its handle at once, and its progress says nothing of that work. */
    atomic_uint generation, trusted_generation;
    struct stream_point orphaned;
    struct guard guard;
    unsigned index; /* below MOST_STREAMS */

    /* For blame=1: where the device writes the number of each launch that has finished. */
    _Atomic(const atomic_uint_least32_t *) counter;
    atomic_uint launches_under_way;
    atomic_bool counter_has_gaps;   /* a write is missing, or threads launched at the same time */
    struct burst oldest_unfinished; /* kept here when the ring is about to lose it */

    /* Under CUDA_LAUNCH_BLOCKING: the number of the launch whose own call returned a fault. */
    atomic_uint_least64_t faulted_launch;

    /* A ring of the latest waits for other streams' events. */
    unsigned dependency_count;
    struct dependency {
        uint64_t number; /* among the orderings */
        struct stream_point source;
    } dependencies[MOST_DEPENDENCIES];
};
extern const struct intern_table history_table;

/* Either may return NULL, the first only past the cap. Neither takes a lock for a known key. */
struct stream_history *history_at(struct stream_key key);
struct stream_history *history_find(struct stream_key key);
/* False once a stream has been refused. */
bool histories_are_complete(void);

struct launch_site;
/* Each of these follows the call that gave the stream its work. The first returns its number. */
uint64_t history_add_launch(struct stream_history *history, const char *kernel, const void *subject,
                            const struct stack *stack, struct launch_site *site, int64_t time_ns);
/* `source` is what the stream now waits for, or has no history. */
struct stream_point history_add_ordering(struct stream_history *history,
                                         struct stream_point source);

/* When its stream or context is destroyed. */
void history_close(struct stream_history *history);
bool history_has_orphans(const struct stream_history *history);

/* `history` may be NULL. */
struct stream_point history_now(struct stream_history *history);

/* All up to that point has finished, and so has whatever it waited for. */
void history_finish(struct stream_point point);
bool history_has_reached(struct stream_point point);
/* Launches up to this number have finished. */
uint64_t history_finished_launches(const struct stream_history *history);
bool history_has_unfinished(const struct stream_history *history, enum sequence sequence);

/* Age 0 is the newest. NULL past the oldest that is kept. */
const struct burst *history_burst(const struct stream_history *history, size_t age);
