#include "stack/memo.h"

#include "base/hash.h"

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

APART const struct stack *memo_find(uint64_t fingerprint) {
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
