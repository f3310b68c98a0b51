/* What each thread keeps for itself, so that counting a call needs no lock. A record outlives
 * its thread, and the next new thread takes it over. */
#pragma once

#include "record/events.h"

#include <sys/types.h>

enum { MESSAGE_SIZE = 384, MOST_REFUSALS = 4 };

struct call_total {
    _Atomic(const char *) symbol;
    atomic_int_least64_t count, host_ns;
};

struct thread {
    struct call *call; /* the innermost intercepted call under way */
    struct call_total *totals;
    size_t total_count;
    uintptr_t stack_start, stack_end;
    struct stack_memos *memos;
    int *errno_address;
    uint64_t random;
    struct lane *lane;   /* the timer's, from the last timed call */
    struct queue *queue; /* of the last launch */
    struct known_stream {
        const void *stream;
        uint64_t streams_created;
        int device;
    } pool_stream; /* of the last stream-ordered allocation */

    /* What this thread has done lately, for advice. */
    struct recent {
        unsigned launches; /* since its last wait */
        bool copied;       /* likewise */
        bool last_was_tiny_copy;
        bool freed_to_pool, waited_since_pool_free;
    } recent;

    /* Requests for memory that failed since the last one succeeded. */
    size_t refusal_count;
    struct refusal {
        struct failure *failure;
        size_t bytes;
        int64_t count;
    } refusals[MOST_REFUSALS];

    struct operands operands;

    /* For snapshots: the outermost call under way, getters apart. */
    _Atomic pid_t id;
    _Atomic(const char *) inside;
    atomic_int_least64_t inside_since_ns;

    char label[MESSAGE_SIZE];         /* details for the NVTX range */
    char log[MESSAGE_SIZE];           /* what the driver has said during this call */
    char inner_message[MESSAGE_SIZE]; /* and of the last inner call that failed */

    atomic_bool in_use;
    struct thread *older;
};

extern _Thread_local struct thread *this_thread __attribute__((tls_model("initial-exec")));

/* Gives this thread a record with that many totals. NULL when memory has run out. */
struct thread *thread_attach(size_t total_count);

/* In a forked child. */
void thread_forget(void);

struct thread *threads_newest(void);
#define THREAD_EACH(thread) \
    for (struct thread *thread = threads_newest(); thread; thread = thread->older)

static inline void thread_count_call(struct thread *thread, size_t index, const char *symbol) {
    struct call_total *total = &thread->totals[index];
    STORE(total->symbol, symbol);
    ADD_UNSHARED(total->count, 1);
}

static inline uint64_t thread_random(struct thread *thread) {
    thread->random = thread->random * 6364136223846793005U + 1442695040888963407U;
    return thread->random >> 32;
}
