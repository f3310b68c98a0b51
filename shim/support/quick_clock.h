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
