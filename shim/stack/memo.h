/* Recognises a stack without walking it.
 *
 * A walk depends only on the words that it reads. A thread remembers which words those were, as a
 * shape, and the process remembers which stack their values gave, by a fingerprint. Reading the
 * same words again takes no unwinding, however many stacks share the shape. Two different sets of
 * values have one fingerprint with a chance of about 2^-60. */
#pragma once

#include "stack/stack.h"

enum { SHAPE_BITS = 5, MOST_SHAPE_WORDS = 116, WORDS_AT_A_TIME = 4 };

struct shape {
    const struct arch_return_point *caller; /* NULL in an unused one */
    uint64_t conditions;                    /* everything else that the walk depended on */
    uint64_t seed, last_fingerprint;
    const struct stack *last_stack;
    size_t word_count;
    uint32_t offsets[MOST_SHAPE_WORDS]; /* from `caller` */
};

static inline void shape_note(struct shape *shape, const struct arch_return_point *caller,
                              const uintptr_t *slot) {
    if (shape->word_count < MOST_SHAPE_WORDS)
        shape->offsets[shape->word_count] = (uint32_t)((uintptr_t)slot - (uintptr_t)caller);
    shape->word_count++;
}

/* After the walk, if all its words were noted. */
void shape_finish(struct shape *shape, const struct arch_return_point *caller, uint64_t conditions);

/* Random and odd. */
extern const uint64_t word_factors[MOST_SHAPE_WORDS];

__attribute__((no_sanitize("address", "thread"))) static inline uint64_t
shape_fingerprint(const struct shape *shape) {
    const char *base = (const char *)shape->caller;
    uint64_t sum = shape->seed;
    size_t i = 0;
    do {
#pragma GCC unroll 4
        for (size_t j = 0; j < WORDS_AT_A_TIME; j++)
            sum += *(const uint64_t *)(base + shape->offsets[i + j]) * word_factors[i + j];
    } while ((i += WORDS_AT_A_TIME) < shape->word_count);
    return sum;
}

/* NULL if it is not known, or no longer. Neither takes a lock. */
const struct stack *memo_find(uint64_t fingerprint);
void memo_keep(uint64_t fingerprint, const struct stack *stack);
