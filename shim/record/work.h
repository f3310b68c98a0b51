/* Work given to the GPU. Counts and bytes are exact; time is measured on a sample.
 *
 * Each kernel or copy direction is split by size into strata that are sampled and extrapolated
 * apart, so that a few huge launches neither hide among many small ones nor speak for them.
 * Each line's share of a stratum is sampled by itself too: the same size can take another time. */
#pragma once

#include "record/events.h"
#include "report/enums.h"
#include "stack/stack.h"
#include "support/intern.h"

struct work_key {
    /* An interned kernel name, a direction's name, or the stack that instantiated a graph. */
    const void *subject;
    uint32_t type;
    uint32_t size_class;
    const struct stack *line; /* NULL in a whole, which counts all lines' shares too */
};

/* For copies that share a batch with other directions, and cannot be timed apart. */
enum { NEVER_TIMED_CLASS = 1000 };

/* Two classes for each doubling. */
static inline uint32_t size_class_of(uint64_t size) {
    if (UNLIKELY(size < 2))
        return 0;
    unsigned lower_bits = (63 ^ (unsigned)__builtin_clzll(size)) - 1;
    return 2 * lower_bits + (uint32_t)(size >> lower_bits);
}

/* A group's first readings, which speak for no other call. */
enum { WARM_UP_CALLS = 8 };

/* Sums of weights, of weighted readings, and of their weighted squares. */
struct moments {
    double weight, sum, squares;
};

static inline void moments_add(struct moments *to, double ns, double weight) {
    to->weight += weight;
    to->sum += weight * ns;
    to->squares += weight * ns * ns;
}

/* How much the readings after the warm-up differ. Threads that add to it at once may lose a
 * reading, which only steers the sampling and the interval. */
struct spread {
    struct shared_moments {
        _Atomic double weight, sum, squares;
    } plain, by_chance; /* a reading taken one time in n has a weight of 1, and of n (n - 1) */
    atomic_int_least64_t longest_ns, longest_one_in, second_longest_ns;
    atomic_int_least64_t since_long_one; /* readings in a row below the root mean square */
};

static inline struct moments moments_of(const struct shared_moments *shared) {
    return (struct moments){LOAD(shared->weight), LOAD(shared->sum), LOAD(shared->squares)};
}

struct readings {
    atomic_int_least64_t count, total_ns, warm_up_ns, longest_ns;
    /* A reading taken one time in n stands for n - 1 calls that were not timed. */
    atomic_int_least64_t represented, represented_ns;
    struct spread spread;
};

struct work {
    struct work_key key;
    struct work *whole; /* of a share. Only a whole has the stack, the amounts and the hazard. */
    _Atomic(const struct stack *) first_stack;
    atomic_int_least64_t calls;       /* exact after tallies_gather() */
    atomic_int_least64_t extra_items; /* a batch is one call, but many copies */
    atomic_int_least64_t bytes;
    atomic_int_least64_t captured; /* put into a graph, not run: not among the calls */
    /* The last reading, or a fading trace of a longer one. A mean would remember for too long a
     * period in which other processes shared the GPU, and every reading was milliseconds. */
    atomic_int_least64_t recent_ns;
    struct readings alone, beside_others;
    atomic_int_least64_t polled;           /* of a whole's readings */
    _Atomic(enum hazard) hazard;           /* why a call of it last got no marker */
    atomic_bool precedes_dependent_launch; /* at least once */
    atomic_bool may_be_short;              /* it was over before polling could look at it */
};

/* The whole, if there is no room for the share; NULL if there is none for that either. Takes no
 * lock for a known key. */
struct work *work_at(struct work_key key);
extern const struct intern_table work_table, share_table;

static inline struct work *whole_of(const struct work *work) {
    return work->whole ? work->whole : (struct work *)work;
}

void work_add_reading(struct work *work, int64_t gpu_ns, unsigned one_in, bool beside_others);

/* One in how many of its next calls to time. */
uint32_t work_sparseness(const struct work *work);
void work_add_calls(struct work *work, int64_t calls);
