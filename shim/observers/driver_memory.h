/* Charges what the driver takes for itself to the object, or the line, that made it take it. */
#pragma once

#include "gpu/gauge.h"
#include "record/call.h"

/* A line whose kernel made the driver reserve local memory. */
struct local_memory_site {
    struct local_memory_key {
        const struct stack *stack;
        const char *call; /* its symbol */
    } key;
    atomic_int_least64_t bytes, count;
};
extern const struct intern_table local_memory_table;

/* Charges what a call made the driver take. Returns those bytes, without local memory. */
int64_t driver_memory_charge(const struct call *call, struct gauge gauge);

/* Charges lazily loaded code to its library. `library` or `kernel` may be NULL. */
void driver_memory_add_to_library(const struct call *call, CUlibrary library, CUkernel kernel,
                                  int64_t bytes);

/* Refunds a destroyed object that was charged `bytes`, except for what the driver keeps cached. */
void driver_memory_refund(struct gauge gauge, int64_t bytes);

/* `before` was read before the context was made, through another context on its device. */
void driver_memory_note_context(struct context *context, struct gauge before);

/* Whether the runtime is loading the program's own kernels, rather than code that it was given. */
bool driver_memory_is_for_runtime(const struct call *call);
