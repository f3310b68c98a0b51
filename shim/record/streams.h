/* The latest launches on each stream, and how many are known to have finished. */
#pragma once

#include "stack/stack.h"

#include <pthread.h>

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

enum stream_type { STREAM_CREATED, STREAM_DEFAULT, STREAM_PER_THREAD };
enum { MOST_QUEUES = 1024 };

struct queue {
    struct queue_key {
        uintptr_t stream;  /* or the thread, for its own default stream */
        uintptr_t context; /* for default streams only */
        uintptr_t type;
    } key;
    _Atomic(struct epochs *) epochs;   /* its context's */
    _Atomic(struct context *) context; /* NULL after the stream's end: handles are reused */
    atomic_uint_least64_t launched, finished, burst_count;
    _Atomic(struct burst *) bursts; /* a ring */
    size_t ring_length;
    unsigned index; /* below MOST_QUEUES */
    pthread_mutex_t lock;

    /* For blame=1: where the device writes the number of each launch that has finished. */
    _Atomic(const atomic_uint_least32_t *) mark;
    atomic_uint launching;
    atomic_bool marks_unreliable; /* one is missing, or threads launched at the same time */
};

/* NULL past the cap. Takes no lock for a known key. */
struct queue *queue_at(struct queue_key key, size_t ring_length);
struct queue *queue_find(struct queue_key key);
struct queue *queues_first(void);
/* False once a stream has been refused. */
bool queues_are_complete(void);

/* After a launch has returned; the caller holds the queue's lock. Returns its number. */
uint64_t queue_add(struct queue *queue, const char *kernel, const struct stack *stack,
                   int64_t time_ns);

/* Launches up to this number have finished. */
uint64_t queue_finished(const struct queue *queue);

/* Age 0 is the newest. NULL past the oldest that is kept. */
const struct burst *queue_burst(const struct queue *queue, size_t age);

static inline void advance_to(atomic_uint_least64_t *counter, uint64_t value) {
    uint64_t seen = LOAD(*counter);
    while (seen < value && !atomic_compare_exchange_weak(counter, &seen, value)) {
    }
}
