/* Recognises a stack without walking it.
 *
 * A walk depends only on the words that it reads. A thread remembers which words those were, as a
 * shape, and the process remembers which stack their values gave, by a fingerprint. Reading the
 * same words again takes no unwinding, however many stacks share the shape. A fingerprint has 64
 * bits. */
#pragma once

#include "stack/stack.h"

enum { SHAPE_BITS = 5, MOST_SHAPE_WORDS = 112, WORDS_AT_A_TIME = 4 };

struct shape {
    _Alignas(64) const struct arch_return_point *caller; /* NULL in an unused one */
    uint64_t conditions; /* everything else that the walk depended on */
    uint64_t seed, last_fingerprint;
    const struct stack *last_stack;
    struct memo *last_memo;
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

/* Two polynomials in the words, which the processor works out side by side. */
__attribute__((no_sanitize("address", "thread"))) static inline uint64_t
shape_fingerprint(const struct shape *shape, const struct arch_return_point *caller) {
    const uint64_t factor = 0x9e3779b97f4a7c15U;
    const char *base = (const char *)caller;
    const uint32_t *offsets = shape->offsets, *end = offsets + shape->word_count;
    uint64_t even = shape->seed, odd = 0;
    do {
        even = (even + *(const uint64_t *)(base + offsets[0])) * factor;
        odd = (odd + *(const uint64_t *)(base + offsets[1])) * factor;
        even = (even + *(const uint64_t *)(base + offsets[2])) * factor;
        odd = (odd + *(const uint64_t *)(base + offsets[3])) * factor;
    } while ((offsets += WORDS_AT_A_TIME) < end);
    return even ^ (odd << 32 | odd >> 32);
}

/* Both make that fingerprint the shape's last, and take no lock. The first returns false if it is
 * not known, or no longer. */
bool memo_recall(struct shape *shape, uint64_t fingerprint);
void memo_keep(struct shape *shape, uint64_t fingerprint, const struct stack *stack);
