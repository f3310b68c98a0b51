/* Call stacks, captured cheaply and stored once each. */
#pragma once

#include "arch.h"
#include "stack/modules.h"

enum { MOST_NATIVE_FRAMES = 128, MOST_PYTHON_FRAMES = 128 };

/* A return address as module and offset, so that it means the same after a dlclose. Module 0
 * holds absolute addresses in generated code. */
typedef uint64_t code_place;

enum { PLACE_OFFSET_BITS = ARCH_ADDRESS_BITS };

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

/* What one thread knows about its own stack. Zeros will do. */
struct walker {
    uintptr_t stack_start, stack_end;
    struct shape *shapes;
    /* For doer.c. */
    struct node_run *node_run;
    const struct stack *last_forward;
    _Atomic(const struct stack *) running_forward; /* for other threads to see */
    struct python_memo *python_memos, *last_python_memo;
    /* The library or framework that was last found to have made a call. */
    uintptr_t foreign_start, foreign_size;
    unsigned modules_changes;
};

/* For the calling thread. Calls malloc. */
void walker_find_stack(struct walker *walker);

static inline bool walker_covers(const struct walker *walker, uintptr_t address) {
    return address - walker->stack_start < walker->stack_end - walker->stack_start;
}

/* A wish is a number of native frames, and any of these. */
enum stack_wish {
    STACK_DEPTH = 0xff,
    STACK_WITH_PYTHON = 1 << 8,
    STACK_FROM_LOOKUP = 1 << 9,
    STACK_EXPENDABLE = 1 << 10, /* for advice and suspects: must not crowd out those of leaks */
    STACK_OF_WORK = 1 << 11,    /* a recursion can make these without end */
    STACK_OF_PROGRAM = 1 << 12, /* NULL will do if the caller is a library or a framework */
    STACK_WHOLE = MOST_NATIVE_FRAMES | STACK_WITH_PYTHON,
    STACK_OF_DOER = MOST_NATIVE_FRAMES | STACK_EXPENDABLE,
};

/* Equal stacks give the same pointer. NULL once the table is full. */
const struct stack *stack_capture(struct walker *walker, const struct arch_return_point *caller,
                                  unsigned wishes);

/* The calling thread's Python frames alone. NULL if it has none, and once the table is full. */
const struct stack *stack_of_python(struct walker *walker);
/* The same for frames that were read from another thread. A sample can land anywhere, so only those
 * that a row shows are kept: the user's, and the innermost of a package other than PyTorch. */
struct python_frame;
const struct stack *stack_of_frames(const struct python_frame *frames, size_t count);
/* `own`, continued by the Python frames of `forward`. The innermost of the user's says that this is
 * its backward pass. NULL if there is no such frame, and once a table is full. */
const struct stack *stack_with_forward(const struct stack *own, const struct stack *forward,
                                       unsigned wishes);
