/* What each thread keeps for itself, so that a call needs no lock. A record outlives its thread,
 * and the next new thread takes it over. */
#pragma once

#include "stack/stack.h"
#include "support/quick_clock.h"
#include "table/hooks.h"

#include <limits.h>
#include <sys/types.h>

enum { MESSAGE_SIZE = 384 };

struct call_total {
    atomic_int_least64_t count, host_ns;
};

/* Where a function's total is among a thread's. Places are given out at first calls, so that those
 * of one program share a page. None is 0. */
size_t place_for_total(const struct function *function);
/* NULL past the last place that has been given out. */
const struct function *function_of_total(size_t place);

/* The call that the program made. It is kept here and not in that call's frame, which a jump
 * or a cancellation can take away. */
struct outermost {
    _Atomic(const struct function *) function;
    const struct function *innermost; /* that function, or one that it has called */
    atomic_uintptr_t return_address;  /* 0 between calls, and in a getter until it is described */
    atomic_int_least64_t start_ns;    /* 0 for a getter, and while nothing is recorded */
};

struct thread {
    struct outermost outermost;
    struct quick_clock clock;
    struct walker walker;
    struct call_total *totals; /* by place_for_total(); NULL if memory ran out */
    struct thread *older;
    _Atomic pid_t id;
    atomic_bool in_use;
    atomic_bool gives_work;        /* to the GPU */
    atomic_uintptr_t python_state; /* if it has done so from Python */
    atomic_uintptr_t here_address; /* of its `here`, for another thread to peek at */
    char log[MESSAGE_SIZE];        /* what the driver has said during this call */
};

/* A call that a thread was inside, with all three facts from that one call. */
struct call_under_way {
    const struct function *function;
    uintptr_t return_address;
    int64_t start_ns;
};

/* For any thread to ask. Zeros between calls, and in a call that is not timed. A call stores its
 * start before the rest, so an unchanged start shows that no other has begun. */
static inline struct call_under_way thread_call(const struct thread *thread) {
    const struct outermost *outermost = &thread->outermost;
    struct call_under_way call;
    do {
        call.start_ns = LOAD(outermost->start_ns);
        call.return_address = LOAD(outermost->return_address);
        call.function = LOAD(outermost->function);
    } while (LOAD(outermost->start_ns) != call.start_ns);
    return call.start_ns && call.return_address ? call : (struct call_under_way){0};
}

/* The few words that the stubs reach without a pointer. */
extern THREAD_LOCAL struct here {
    /* Where the outermost call's return address is; or THREAD_IS_IDLE, or THREAD_HAS_NO_RECORD. */
    uintptr_t frame;
    const struct hook *hook; /* of that call */
    struct call_total *totals;
    int usual_status; /* a call that returns any other ends the long way */
    struct thread *thread;
    struct call *decoding; /* for the decoder that is about to start */
    int *errno_address;
} here;
_Static_assert(offsetof(struct here, frame) == HERE_FRAME &&
                   offsetof(struct here, hook) == HERE_HOOK &&
                   offsetof(struct here, totals) == HERE_TOTALS &&
                   offsetof(struct here, usual_status) == HERE_USUAL_STATUS,
               "the stubs use these");

static inline struct thread *this_thread(void) {
    return here.frame == THREAD_HAS_NO_RECORD ? NULL : here.thread;
}

static inline bool thread_is_in_call(void) {
    return here.frame != THREAD_IS_IDLE && here.frame != THREAD_HAS_NO_RECORD;
}

/* The rest of the outermost call, and the calls inside it, then go the long way. */
static inline void thread_mark_call_unusual(void) {
    here.usual_status = INT_MIN;
}

/* Gives this thread a record of that size, which starts with a struct thread. NULL when memory has
 * run out. */
struct thread *thread_attach(size_t size);

/* In a forked child. */
void thread_forget(void);

extern _Atomic(struct thread *) threads_newest;
#define THREAD_EACH(thread) \
    for (struct thread *thread = threads_newest; thread; thread = thread->older)
