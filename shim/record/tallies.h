/* A thread's own counts of its launches and copies. Counting one writes a single cache line that
 * no other thread does, and that line also says whether this call is the one to time. */
#pragma once

#include "base/lock.h"
#include "record/work.h"

/* The calls come in runs of `one_in`, of which one, drawn at random, is timed. A fixed position in
 * the run would fall into step with a periodic workload. */
struct tally {
    _Alignas(64) const void *subject;
    uint64_t key; /* the rest of the key; 0 while the slot is empty */
    struct work *work;
    const char *name; /* for a list of launches */
    atomic_int_least64_t calls;
    int64_t gathered; /* of `calls`, those that `work` has been given */
    int64_t due;      /* the number of the next call to time, from 0 */
    uint16_t one_in, after_due;
    atomic_bool precedes_dependent_launch; /* at least once */
    uint16_t successor;                    /* the slot of the last launch after one of these */
};

enum { TALLY_COUNT = 2048, TALLY_INDEX_BITS = 13, TALLY_NEIGHBOURS = 4 };

/* Slots are given out in order, and a loop meets them in much that order: it touches few pages. */
struct tallies {
    struct tally *last_launch;
    unsigned used;
    struct lock lock; /* for gathering, and for giving a slot to other work */
    bool times_all;
    uint64_t random;
    struct tallies *older;
    struct tally slots[TALLY_COUNT];
    uint16_t index[(1 << TALLY_INDEX_BITS) + TALLY_NEIGHBOURS - 1]; /* a slot plus 1, by hash */
};

/* NULL when memory has run out. */
struct tallies *tallies_create(bool times_all, uint64_t seed);

/* May take the slot of another tally, whose count is not lost. */
struct tally *tally_add(struct tallies *tallies, const void *subject, uint64_t key,
                        struct work *work);

struct tally *tally_find(struct tallies *tallies, const void *subject, uint64_t key);
/* The same for a launch, which usually follows the same one as last time. */
struct tally *tally_find_next(struct tallies *tallies, const void *subject, uint64_t key);

static inline bool tally_is_due(const struct tally *tally) {
    return LOAD(tally->calls) >= tally->due;
}

static inline void tally_count(struct tally *tally) {
    arch_add(&tally->calls, 1);
}

/* Instead, for the call that was due. */
void tally_count_and_draw(struct tallies *tallies, struct tally *tally);

/* Brings every thread's counts into the records of work. Works in a signal handler. */
void tallies_gather(void);
