/* clock_ns() for one thread, at a third of the cost: between looks at the system's clock, which
 * are a millisecond apart, it goes by the processor's counter. It does so only while the two keep
 * the same pace. */
#pragma once

#include "arch.h"
#include "base/common.h"

struct quick_clock {
    uint64_t ticks;       /* at the last look... */
    int64_t ns;           /* ...and what it showed */
    uint64_t good_ticks;  /* how far to count on from there; 0: not at all */
    uint64_t ns_per_tick; /* times 2^32 */
};

/* At CUDA's first use. A program that replaces clock_gettime is asked every time. */
void quick_clocks_start(void);

int64_t quick_clock_look(struct quick_clock *clock);

ALWAYS_INLINE int64_t quick_clock_ns(struct quick_clock *clock) {
    uint64_t passed = arch_ticks() - clock->ticks;
    if (UNLIKELY(passed >= clock->good_ticks))
        return quick_clock_look(clock);
    return clock->ns + (int64_t)(passed * clock->ns_per_tick >> 32);
}

/* Even the counter costs 28 ns in a virtual machine, and a training step dates a thousand tensors.
 * So the sampling thread announces the start of each short nap, and 0 when it wakes. */
void quick_clock_announce(int64_t now_ns);
extern atomic_int_least64_t quick_clock_announced_ns;

/* Behind by at most such a nap, which is under 50 ms. */
ALWAYS_INLINE int64_t quick_clock_roughly(struct quick_clock *clock) {
    int64_t announced_ns = LOAD(quick_clock_announced_ns);
    if (UNLIKELY(!announced_ns))
        return quick_clock_ns(clock);
    return announced_ns > clock->ns ? announced_ns : clock->ns;
}
