/* Call stacks, captured cheaply and stored once each. */
#pragma once

#include "arch.h"
#include "base/common.h"

enum { MOST_NATIVE_FRAMES = 128, MOST_PYTHON_FRAMES = 128 };

/* A return address as module and offset, so that it means the same after a dlclose. Module 0
 * holds absolute addresses in generated code. */
typedef uint64_t code_place;

enum { PLACE_OFFSET_BITS = 48 };

static inline code_place place_in(unsigned module_id, uint64_t offset) {
    return (uint64_t)module_id << PLACE_OFFSET_BITS | offset;
}

static inline unsigned place_module(code_place place) {
    return (unsigned)(place >> PLACE_OFFSET_BITS);
}

static inline uint64_t place_offset(code_place place) {
    return place & (((uint64_t)1 << PLACE_OFFSET_BITS) - 1);
}

struct stack {
    uint16_t native_count, python_count;
    /* The call came through a looked-up driver pointer: the first frames may be a runtime's. */
    uint32_t from_lookup;
    /* Innermost first: code places, then pointers to struct python_frame. */
    uint64_t frames[];
};

struct stack_request {
    const struct arch_return_point *caller;
    uintptr_t stack_end;       /* UINTPTR_MAX if unknown */
    struct stack_memos *memos; /* the thread's own; may be NULL */
    unsigned most_frames;
    bool from_lookup;
    bool with_python;
    bool only_from_program; /* NULL will do if the caller is a library or a framework */
    bool expendable;        /* for advice and suspects: must not crowd out the stacks of leaks */
};

/* Equal stacks give the same pointer. NULL once the table is full. */
const struct stack *stack_capture(const struct stack_request *request);
