/* Stacks that a thread has walked before. A walk depends only on the words that it reads, so
 * finding each of them unchanged proves that it would give the same frames again. */
#pragma once

#include "stack/stack.h"

enum { MEMO_COUNT = 32, MOST_MEMO_WORDS = 60 };

struct memo {
    const struct stack *stack; /* NULL while it is not valid */
    const struct arch_return_point *caller;
    uint64_t conditions; /* everything else that the walk depended on */
    size_t word_count;
    struct stack_word {
        const uintptr_t *slot;
        uintptr_t value;
    } words[MOST_MEMO_WORDS];
};

struct stack_memos {
    struct memo memos[MEMO_COUNT];
};

static inline void memo_note(struct memo *memo, const uintptr_t *slot, uintptr_t value) {
    if (memo->word_count < MOST_MEMO_WORDS)
        memo->words[memo->word_count] = (struct stack_word){slot, value};
    memo->word_count++;
}

/* In the walk's own order, so that it reads nothing that the walk would not. */
__attribute__((no_sanitize("address", "thread"))) static inline bool
memo_holds(const struct memo *memo) {
    const struct stack_word *end = memo->words + memo->word_count;
    for (const struct stack_word *word = memo->words; word < end; word++)
        if (*word->slot != word->value)
            return false;
    return true;
}
