#include "stack/memo.h"

#include "base/hash.h"

void shape_finish(struct shape *shape) {
    while (shape->word_count % WORDS_AT_A_TIME)
        shape_note(shape, &shape->caller->address);
    uint64_t slots = hash_bytes(shape->offsets, shape->word_count * sizeof *shape->offsets);
    shape->seed = hash_mix(hash_mix(slots, (uintptr_t)shape->caller),
                           (uint64_t)shape->modules_changes << 32 | shape->wishes);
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

static const struct stack *try_memo(struct shape *shape, struct memo *memo, uint64_t fingerprint) {
    const struct stack *stack = memo->stack;
    if (!stack || (LOAD(memo->check) ^ (uintptr_t)stack) != fingerprint)
        return NULL;
    if (shape->last_memo && LOAD(shape->last_memo->successor) != memo)
        STORE(shape->last_memo->successor, memo);
    __builtin_prefetch(LOAD(memo->successor));
    shape->last_memo = memo;
    return stack;
}

const struct stack *memo_recall(struct shape *shape, uint64_t fingerprint) {
    struct memo *expected = shape->last_memo ? LOAD(shape->last_memo->successor) : NULL;
    const struct stack *stack = expected ? try_memo(shape, expected, fingerprint) : NULL;
    for (size_t i = 0; !stack && memos && i < ROW_LENGTH; i++)
        stack = try_memo(shape, row_of(fingerprint) + i, fingerprint);
    return stack;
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
        try_memo(shape, memo, fingerprint);
    }
}
