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
    _Alignas(16) atomic_uint_least64_t check;
    _Atomic(const struct stack *) stack;
};
static PER_PROCESS _Atomic(struct memo *) memos;

static struct memo *row_of(uint64_t fingerprint) {
    return memos + (fingerprint >> (64 - ROW_BITS)) * ROW_LENGTH;
}

const struct stack *memo_recall(uint64_t fingerprint) {
    for (size_t i = 0; memos && i < ROW_LENGTH; i++) {
        const struct memo *memo = row_of(fingerprint) + i;
        const struct stack *stack = memo->stack;
        if (stack && (LOAD(memo->check) ^ (uintptr_t)stack) == fingerprint)
            return stack;
    }
    return NULL;
}

void memo_keep(uint64_t fingerprint, const struct stack *stack) {
    const size_t size = sizeof(struct memo) * ROW_LENGTH << ROW_BITS;
    struct memo *none = NULL, *fresh = memos ? NULL : heap_alloc(size);
    if (fresh && !atomic_compare_exchange_strong(&memos, &none, fresh))
        heap_free(fresh, size);
    if (memos && !memo_recall(fingerprint)) {
        struct memo *row = row_of(fingerprint), *memo = &row[(fingerprint >> 32) % ROW_LENGTH];
        for (size_t i = ROW_LENGTH; i-- > 0;)
            memo = LOAD(row[i].stack) ? memo : &row[i];
        memo->stack = stack;
        STORE(memo->check, fingerprint ^ (uintptr_t)stack);
    }
}
