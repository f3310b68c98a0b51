/* The one path of every call: count it, decode it, forward it, and tell who hears of its end. */
#pragma once

#include "gpu/cuda_api.h"
#include "record/call.h"

/* For a closed hook. An open one comes in by the functions that arch.h names. */
int call_run(const struct hook *hook, const struct arch_frame *frame, const void *target);

/* For arch_forward(). An unknown signature gets a fixed number, or as many as its stack has left.
 */
unsigned call_words(const struct function *function, const struct arch_frame *frame);

/* The function that this thread is inside, or NULL. */
const struct function *call_innermost(void);

/* For a decoder, before it calls anything. */
static inline struct call *current_call(void) {
    return here.decoding;
}

/* Calls the real function with the program's own arguments and errno. A decoder does so exactly
 * once, itself or through an event. */
int call_forward(struct call *call);

/* The same with one argument replaced, for a function whose arguments are all in registers. */
int call_forward_with(struct call *call, size_t position, uintptr_t argument);

/* Stream 0 under a name that means the same in every variant. */
static inline CUstream call_stream(const struct call *call, CUstream stream) {
    CUstream by_default =
        call->function->flags & PER_THREAD ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    return stream ? stream : by_default;
}
