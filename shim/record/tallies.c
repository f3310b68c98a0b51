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

/* The first of the slots where that tally may be. */
static struct tally *tally_slot(struct tallies *tallies, const void *subject, uint64_t variety) {
    return &tallies
                ->slots[((uintptr_t)subject + variety) * 0x9e3779b97f4a7c15U >> (64 - TALLY_BITS)];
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

struct tally *tally_find(struct tallies *tallies, const void *subject, uint64_t variety) {
    struct tally *first = tally_slot(tallies, subject, variety);
    for (struct tally *tally = first; tally < first + TALLY_NEIGHBOURS; tally++)
        if (tally->subject == subject && tally->variety == variety)
            return tally;
    return NULL;
}

struct tally *tally_add(struct tallies *tallies, const void *subject, uint64_t variety,
                        struct work *work) {
    struct tally *first = tally_slot(tallies, subject, variety);
    struct tally *tally = first + random_below(tallies, TALLY_NEIGHBOURS);
    for (size_t i = TALLY_NEIGHBOURS; i-- > 0;)
        tally = first[i].variety == 0 ? &first[i] : tally;
    lock_take(&tallies->lock);
    gather(tally);
    tally->subject = subject;
    tally->variety = variety;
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
