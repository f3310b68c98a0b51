/* Recognises a stack without walking it.
 *
 * A walk depends only on the words that it reads. A thread remembers which words those were, as a
 * shape, and the process remembers which stack their values gave, by a fingerprint. Reading the
 * same words again takes no unwinding, however many stacks share the shape. A fingerprint has 64
 * bits. */
#pragma once

#include "stack/stack.h"

enum { SHAPE_BITS = 5, MOST_SHAPE_WORDS = 112, WORDS_AT_A_TIME = 8 };

struct shape {
    _Alignas(64) const struct arch_return_point *caller; /* NULL in an unused one */
    unsigned wishes, modules_changes; /* everything else that the walk depended on */
    uint64_t seed, last_fingerprint;
    const struct stack *last_stack;
    size_t word_count;
    uint32_t offsets[MOST_SHAPE_WORDS]; /* from `caller` */
};

static inline void shape_note(struct shape *shape, const uintptr_t *slot) {
    if (shape->word_count < MOST_SHAPE_WORDS)
        shape->offsets[shape->word_count] = (uint32_t)((uintptr_t)slot - (uintptr_t)shape->caller);
    shape->word_count++;
}

/* After the walk, if all its words were noted. */
void shape_finish(struct shape *shape);

/* Two polynomials in the words, which the processor works out side by side. */
__attribute__((no_sanitize("address", "thread"))) static inline uint64_t
shape_fingerprint(const struct shape *shape, const struct arch_return_point *caller) {
    const uint64_t factor = 0x9e3779b97f4a7c15U;
    const char *base = (const char *)caller;
    const uint32_t *offsets = shape->offsets, *end = offsets + shape->word_count;
    uint64_t even = shape->seed, odd = 0;
    do {
#pragma GCC unroll 4
        for (size_t i = 0; i < WORDS_AT_A_TIME; i += 2) {
            even = (even + *(const uint64_t *)(base + offsets[i])) * factor;
            odd = (odd + *(const uint64_t *)(base + offsets[i + 1])) * factor;
        }
    } while ((offsets += WORDS_AT_A_TIME) < end);
    return even ^ (odd << 32 | odd >> 32);
}

/* NULL if the fingerprint is not known, or no longer. Neither takes a lock. */
const struct stack *memo_recall(uint64_t fingerprint);
void memo_keep(uint64_t fingerprint, const struct stack *stack);
