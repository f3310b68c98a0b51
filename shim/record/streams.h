/* The latest launches on each stream, and how many are known to have finished. */
#pragma once

#include "base/lock.h"
#include "stack/stack.h"
#include "support/intern.h"

/* Spares a context-wide wait from visiting its streams: it starts a new epoch, and all launches
 * of earlier epochs have finished when it returns. */
struct epochs {
    atomic_uint_least64_t current, first_unfinished;
};

/* Consecutive launches of one kernel from one place. Others may read it as it changes. */
struct burst {
    _Atomic(const char *) kernel; /* mangled */
    _Atomic(const struct stack *) stack;
    atomic_uint_least64_t first, last; /* the launches' numbers on their stream, from 1 */
    atomic_uint_least64_t epoch;
    atomic_int_least64_t time_ns; /* of the last */
};

enum { MOST_STREAMS = 2048 };

struct stream_history {
    struct stream_key {
        struct CUstream_st *stream;
        const struct context *context; /* for default streams only */
        const struct thread *thread;   /* for a thread's own default stream only */
    } key;
    _Atomic(struct epochs *) epochs;   /* its context's */
    _Atomic(struct context *) context; /* NULL after the stream's end: handles are reused */
    atomic_uint_least64_t launched, finished, burst_count;
    _Atomic(struct burst *) bursts; /* a ring */
    struct burst *newest;
    size_t ring_length;
    _Atomic(struct tally *) newest_tally; /* for observers/overlap.c */
    unsigned index;                       /* below MOST_STREAMS */
    struct lock lock;

    atomic_bool is_usual; /* no observer needs to hear of the next work */

    /* For observers/idleness.c. */
    atomic_uint transfers_begun, transfers_returned;
    uint64_t work_when_sampled, work_when_idle;
    atomic_uint_least64_t launched_when_sampled;
    /* The line of the first work since that sample, if it was a transfer, and its time. */
    _Atomic(const struct stack *) first_transfer;
    atomic_int_least64_t first_transfer_ns;

    /* For observers/overlap.c. */
    atomic_bool has_had_work, has_dependent_launches, may_be_copying;

    /* For blame=1: where the device writes the number of each launch that has finished. */
    bool is_marked;
    _Atomic(const atomic_uint_least32_t *) mark;
    atomic_uint launching;
    atomic_bool marks_unreliable; /* one is missing, or threads launched at the same time */
};

/* NULL past the cap. Takes no lock for a known key. */
struct stream_history *history_at(struct stream_key key, bool is_marked);
struct stream_history *history_find(struct stream_key key);
extern const struct intern_table history_table;
/* False once a stream has been refused. */
bool histories_are_complete(void);

static inline void advance_to(atomic_uint_least64_t *counter, uint64_t value) {
    uint64_t seen = LOAD(*counter);
    while (seen < value && !atomic_compare_exchange_weak(counter, &seen, value)) {
    }
}

/* Makes the newest burst one that this launch can join. */
struct burst *history_start_burst(struct stream_history *history, const char *kernel,
                                  const struct stack *stack);

/* After a launch has returned; the caller holds the history's lock. Returns its number. */
static inline uint64_t history_add(struct stream_history *history, const char *kernel,
                                   const struct stack *stack, int64_t time_ns) {
    struct burst *burst = history->newest;
    if (LOAD(burst->kernel) != kernel || LOAD(burst->stack) != stack ||
        LOAD(burst->epoch) != LOAD(LOAD(history->epochs)->current))
        burst = history_start_burst(history, kernel, stack);
    uint64_t number = LOAD(history->launched) + 1;
    STORE(burst->last, number);
    STORE(burst->time_ns, time_ns);
    atomic_store_explicit(&history->launched, number, memory_order_release);
    return number;
}

/* Launches up to this number have finished. */
uint64_t history_finished(const struct stream_history *history);

/* Age 0 is the newest. NULL past the oldest that is kept. */
const struct burst *history_burst(const struct stream_history *history, size_t age);
