#include "record/tallies.h"

#include "base/hash.h"

static PER_PROCESS _Atomic(struct tallies *) newest;

struct tallies *tallies_create(bool times_all, uint64_t seed) {
    struct tallies *tallies = heap_alloc(sizeof *tallies);
    if (!tallies)
        return NULL;
    tallies->times_all = times_all;
    tallies->last_launch = tallies->slots;
    tallies->random = hash_mix(0, seed);
    tallies->older = newest;
    while (!atomic_compare_exchange_weak(&newest, &tallies->older, tallies)) {
    }
    return tallies;
}

/* The first of the places in the index where that tally may be. */
static uint16_t *places_for(struct tallies *tallies, const void *subject, uint64_t key) {
    return &tallies->index[((uintptr_t)subject + key) * 0x9e3779b97f4a7c15U >>
                           (64 - TALLY_INDEX_BITS)];
}

static uint32_t random_below(struct tallies *tallies, uint32_t limit) {
    tallies->random = tallies->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((tallies->random >> 32) * limit >> 32);
}

static void gather(struct tally *tally) {
    int64_t calls = LOAD(tally->calls);
    if (calls == tally->gathered)
        return;
    work_add_calls(tally->work, calls - tally->gathered);
    tally->gathered = calls;
}

static void draw(struct tallies *tallies, struct tally *tally) {
    tally->one_in = tallies->times_all ? 1 : (uint16_t)work_sparseness(tally->work);
    uint32_t position = random_below(tallies, tally->one_in);
    tally->due = LOAD(tally->calls) + tally->after_due + position;
    tally->after_due = (uint16_t)(tally->one_in - 1 - position);
}

static bool is_for(const struct tally *tally, const void *subject, uint64_t key) {
    return LIKELY(tally->subject == subject) && LIKELY(tally->key == key);
}

struct tally *tally_find(struct tallies *tallies, const void *subject, uint64_t key) {
    const uint16_t *places = places_for(tallies, subject, key);
    for (size_t i = 0; i < TALLY_NEIGHBOURS && places[i]; i++)
        if (is_for(&tallies->slots[places[i] - 1], subject, key))
            return &tallies->slots[places[i] - 1];
    return NULL;
}

HOT APART static struct tally *find_successor(struct tallies *tallies, const void *subject,
                                              uint64_t key) {
    struct tally *tally = tally_find(tallies, subject, key);
    if (tally)
        tallies->last_launch->successor = (uint16_t)(tally - tallies->slots);
    return tally;
}

struct tally *tally_find_next(struct tallies *tallies, const void *subject, uint64_t key) {
    struct tally *tally = &tallies->slots[tallies->last_launch->successor];
    if (UNLIKELY(!is_for(tally, subject, key)) && !(tally = find_successor(tallies, subject, key)))
        return NULL;
    if (tally != tallies->last_launch) {
        __builtin_prefetch(&tallies->slots[tally->successor]);
        tallies->last_launch = tally;
    }
    return tally;
}

/* When all slots are out, or all its places taken, one is drawn: any order could suit a loop. */
static struct tally *slot_for(struct tallies *tallies, const void *subject, uint64_t key) {
    uint16_t *places = places_for(tallies, subject, key);
    uint16_t *place = places + random_below(tallies, TALLY_NEIGHBOURS);
    for (size_t i = TALLY_NEIGHBOURS; i-- > 0;)
        place = places[i] ? place : &places[i];
    bool is_full = tallies->used == TALLY_COUNT;
    *place = (uint16_t)(1 + (is_full ? random_below(tallies, TALLY_COUNT) : tallies->used++));
    return &tallies->slots[*place - 1];
}

struct tally *tally_add(struct tallies *tallies, const void *subject, uint64_t key,
                        struct work *work) {
    struct tally *tally = slot_for(tallies, subject, key);
    lock_take(&tallies->lock);
    gather(tally);
    tally->subject = subject;
    tally->key = key;
    tally->work = work;
    tally->after_due = 0;
    STORE(tally->precedes_dependent_launch, false);
    lock_release(&tallies->lock);
    draw(tallies, tally);
    return tally;
}

void tally_count_and_draw(struct tallies *tallies, struct tally *tally) {
    tally_count(tally);
    lock_take(&tallies->lock);
    gather(tally);
    lock_release(&tallies->lock);
    draw(tallies, tally);
}

void tallies_gather(void) {
    for (struct tallies *tallies = newest; tallies; tallies = tallies->older) {
        bool locked = lock_within(&tallies->lock, 200 * MILLISECOND);
        for (size_t i = 0; i < LENGTH(tallies->slots); i++)
            gather(&tallies->slots[i]);
        if (locked)
            lock_release(&tallies->lock);
    }
}
