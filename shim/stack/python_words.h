/* Fields of CPython's objects, or of copies of them, by their offsets. */
#pragma once

#include "base/common.h"

static inline uintptr_t word_in(const char *object, ptrdiff_t offset) {
    uintptr_t word;
    memcpy(&word, object + offset, sizeof word);
    return word;
}

static inline int int_in(const char *object, int offset) {
    int value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}
