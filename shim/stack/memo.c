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

enum { ROW_BITS = 13, ROW_LENGTH = 8 };

struct memo {
    /* The fingerprint XOR the stack: a reader that races a writer sees a miss. */
    _Alignas(32) atomic_uint_least64_t check;
    _Atomic(const struct stack *) stack;
    /* What came next last time. A loop meets its stacks in turn, so this is fetched in advance. */
    _Atomic(struct memo *) successor;
};
static PER_PROCESS _Atomic(struct memo *) memos;

static struct memo *row_of(uint64_t fingerprint) {
    return memos + (fingerprint >> (64 - ROW_BITS)) * ROW_LENGTH;
}

static bool recall(struct shape *shape, struct memo *memo, uint64_t fingerprint) {
    const struct stack *stack = memo->stack;
    if (!stack || (LOAD(memo->check) ^ (uintptr_t)stack) != fingerprint)
        return false;
    if (shape->last_memo && LOAD(shape->last_memo->successor) != memo)
        STORE(shape->last_memo->successor, memo);
    __builtin_prefetch(LOAD(memo->successor));
    shape->last_memo = memo;
    shape->last_fingerprint = fingerprint;
    shape->last_stack = stack;
    return true;
}

HOT APART bool memo_recall(struct shape *shape, uint64_t fingerprint) {
    struct memo *expected = shape->last_memo ? LOAD(shape->last_memo->successor) : NULL;
    if (expected && recall(shape, expected, fingerprint))
        return true;
    for (size_t i = 0; memos && i < ROW_LENGTH; i++)
        if (recall(shape, row_of(fingerprint) + i, fingerprint))
            return true;
    return false;
}

void memo_keep(struct shape *shape, uint64_t fingerprint, const struct stack *stack) {
    const size_t size = sizeof(struct memo) * ROW_LENGTH << ROW_BITS;
    struct memo *none = NULL, *fresh = memos ? NULL : heap_alloc(size);
    if (fresh && !atomic_compare_exchange_strong(&memos, &none, fresh))
        heap_free(fresh, size);
    if (memos && !memo_recall(shape, fingerprint)) {
        struct memo *row = row_of(fingerprint), *memo = &row[(fingerprint >> 32) % ROW_LENGTH];
        for (size_t i = ROW_LENGTH; i-- > 0;)
            memo = LOAD(row[i].stack) ? memo : &row[i];
        memo->stack = stack;
        STORE(memo->check, fingerprint ^ (uintptr_t)stack);
        recall(shape, memo, fingerprint);
    }
    shape->last_fingerprint = fingerprint;
    shape->last_stack = stack;
}
