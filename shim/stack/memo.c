#include "stack/memo.h"

#include "base/hash.h"

/* SplitMix64's mixing, done by the compiler. */
#define SCRAMBLE(bits, shift, factor) (((bits) ^ (bits) >> (shift)) * (factor))
#define MIXED(n) \
    SCRAMBLE(SCRAMBLE((n) * 0x9e3779b97f4a7c15U, 30, 0xbf58476d1ce4e5b9U), 27, 0x94d049bb133111ebU)
#define FACTOR(n) (SCRAMBLE(MIXED((uint64_t)(n)), 31, 1) | 1)
#define FOUR(n) FACTOR(n), FACTOR((n) + 1), FACTOR((n) + 2), FACTOR((n) + 3)
#define SIXTEEN(n) FOUR(n), FOUR((n) + 4), FOUR((n) + 8), FOUR((n) + 12)
const uint64_t word_factors[MOST_SHAPE_WORDS] = {SIXTEEN(1),  SIXTEEN(17), SIXTEEN(33), SIXTEEN(49),
                                                 SIXTEEN(65), SIXTEEN(81), SIXTEEN(97), FOUR(113)};

void shape_finish(struct shape *shape, const struct arch_return_point *caller,
                  uint64_t conditions) {
    while (shape->word_count % WORDS_AT_A_TIME)
        shape_note(shape, caller, &caller->address);
    shape->seed = hash_mix(hash_bytes(shape->offsets, shape->word_count * sizeof *shape->offsets) ^
                               (uintptr_t)caller,
                           conditions);
    shape->conditions = conditions;
    shape->caller = caller;
}

enum { ROW_BITS = 14, ROW_LENGTH = 4 };

/* `check` is the fingerprint XOR the stack: a reader that races a writer sees a miss. */
struct memo {
    atomic_uint_least64_t check;
    _Atomic(const struct stack *) stack;
};
static PER_PROCESS _Atomic(struct memo *) memos;

HOT const struct stack *memo_find(uint64_t fingerprint) {
    struct memo *row = memos;
    if (!row)
        return NULL;
    row += (fingerprint >> (64 - ROW_BITS)) * ROW_LENGTH;
    for (size_t i = 0; i < ROW_LENGTH; i++) {
        const struct stack *stack = row[i].stack;
        if ((LOAD(row[i].check) ^ (uintptr_t)stack) == fingerprint)
            return stack;
    }
    return NULL;
}

void memo_keep(uint64_t fingerprint, const struct stack *stack) {
    const size_t size = sizeof(struct memo) * ROW_LENGTH << ROW_BITS;
    struct memo *none = NULL, *fresh = memos ? NULL : heap_alloc(size);
    if (fresh && !atomic_compare_exchange_strong(&memos, &none, fresh))
        heap_free(fresh, size);
    if (!memos)
        return;
    struct memo *row = memos + (fingerprint >> (64 - ROW_BITS)) * ROW_LENGTH;
    struct memo *memo = &row[(fingerprint >> 32) % ROW_LENGTH];
    for (size_t i = ROW_LENGTH; i-- > 0;)
        memo = LOAD(row[i].stack) ? memo : &row[i];
    memo->stack = stack;
    STORE(memo->check, fingerprint ^ (uintptr_t)stack);
}
