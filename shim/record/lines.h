/* What the host did at each line that did not give the GPU work. */
#pragma once

#include "stack/stack.h"
#include "support/intern.h"

/* Idle time counts only between a GPU's first and last work, so a period of it is pending until
 * more work comes. Only the sampling thread writes it. */
struct idle_time {
    atomic_int_least64_t settled_ns, pending_ns;
    atomic_uint_least64_t period;
};

struct line_times {
    const struct stack *stack; /* may be NULL */
    atomic_int_least64_t waits, wait_ns;
    struct idle_time idle;
    atomic_int_least64_t idle_before_ns; /* until work from here */
};
extern const struct intern_table line_table;

void line_add_wait(const struct stack *stack, int64_t wait_ns);

void line_add_idle(const struct stack *stack, int64_t idle_ns);
void line_add_idle_before(const struct stack *stack, int64_t idle_ns);
void lines_end_idle_period(void);
int64_t line_idle_ns(const struct line_times *line);
