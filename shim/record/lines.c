#include "record/lines.h"

DETAIL_TABLE(line_table, "lines that waited or idled");

static PER_PROCESS atomic_uint_least64_t period;

static struct line_times *line_at(const struct stack *stack) {
    return intern(&line_table, &stack, sizeof(void *), sizeof(struct line_times));
}

APART void line_add_wait(const struct stack *stack, int64_t wait_ns) {
    struct line_times *line = line_at(stack);
    if (!line)
        return;
    ADD(line->waits, 1);
    ADD(line->wait_ns, wait_ns > 0 ? wait_ns : 0);
}

void line_add_idle(const struct stack *stack, int64_t idle_ns) {
    struct line_times *line = line_at(stack);
    if (!line)
        return;
    if (line->idle.period != period) {
        line->idle.settled_ns += atomic_exchange(&line->idle.pending_ns, 0);
        line->idle.period = period;
    }
    line->idle.pending_ns += idle_ns;
}

void line_add_idle_before(const struct stack *stack, int64_t idle_ns) {
    struct line_times *line = line_at(stack);
    if (line)
        line->idle_before_ns += idle_ns;
}

void lines_end_idle_period(void) {
    period++;
}

int64_t line_idle_ns(const struct line_times *line) {
    return line->idle.settled_ns + (line->idle.period != period ? line->idle.pending_ns : 0);
}
