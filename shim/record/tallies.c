#include "record/tallies.h"

DETAIL_TABLE(tallies, "threads' counts of work");

struct tally *tally_at(struct tally *last, struct tally_key key) {
    struct tally *tally = intern_find_after(&tallies, last, &key, sizeof key);
    return LIKELY(tally) ? tally
                         : intern_insert(&tallies, &key, sizeof key, sizeof key, sizeof *tally);
}

APART void tally_gather(struct tally *tally) {
    int64_t gathered = tally->gathered, calls = tally->calls;
    struct work *work = tally->work;
    while (gathered < calls && !atomic_compare_exchange_weak(&tally->gathered, &gathered, calls)) {
    }
    if (gathered < calls)
        work_add_calls(work, calls - gathered);
}

void tallies_gather(void) {
    INTERN_EACH (struct tally, tally, tallies)
        tally_gather(tally);
}

APART void tally_draw(struct tally *tally, struct sampling *sampling) {
    tally_gather(tally);
    tally->one_in = sampling->times_all ? 1 : (uint16_t)work_sparseness(tally->work);
    sampling->random = sampling->random * 6364136223846793005U + 1442695040888963407U;
    uint32_t position = (uint32_t)((sampling->random >> 32) * tally->one_in >> 32);
    tally->due = LOAD(tally->calls) + tally->after_due + position;
    tally->after_due = (uint16_t)(tally->one_in - 1 - position);
}

void tally_start(struct tally *tally, struct work *work, struct sampling *sampling) {
    tally_gather(tally);
    tally->work = work;
    tally->subject = work->key.subject;
    tally->after_due = 0;
    tally_draw(tally, sampling);
}
