#include "support/quick_clock.h"

#include "base/clock.h"
#include "support/dynamic.h"

/* A look that was interrupted shows a pace that is off by more than this share. */
enum { TOLERANCE = 256 };

static atomic_bool may_count;

static int is_glibcs_clock(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    struct dynamic dynamic;
    return object_contains(object, (uintptr_t)clock_gettime) && dynamic_read(object, &dynamic) &&
           same_text(dynamic.soname, "libc.so.6");
}

void quick_clocks_start(void) {
    may_count = dl_iterate_phdr(is_glibcs_clock, NULL);
}

PER_PROCESS atomic_int_least64_t quick_clock_announced_ns;

void quick_clock_announce(int64_t now_ns) {
    STORE(quick_clock_announced_ns, LOAD(may_count) ? now_ns : 0);
}

COLD int64_t quick_clock_look(struct quick_clock *clock) {
    int64_t now_ns = clock_ns();
    uint64_t ticks = arch_ticks();
    /* Counting may have run a little fast, and time must not go back. */
    int64_t counted_ns = clock->ns + (int64_t)(clock->good_ticks * clock->ns_per_tick >> 32);
    now_ns = now_ns > counted_ns ? now_ns : counted_ns;
    if (now_ns - clock->ns < MILLISECOND || ticks == clock->ticks || !LOAD(may_count))
        return now_ns;
    /* In integers: the program may trap on floating-point exceptions, or read their flags. */
    __uint128_t pace = ((__uint128_t)(now_ns - clock->ns) << 32) / (ticks - clock->ticks);
    uint64_t ns_per_tick = pace >> 32 < 1000 ? (uint64_t)pace : 0;
    uint64_t margin = ns_per_tick / TOLERANCE;
    bool is_steady = ns_per_tick - clock->ns_per_tick + margin < 2 * margin;
    *clock = (struct quick_clock){
        ticks, now_ns, is_steady ? ((uint64_t)MILLISECOND << 32) / ns_per_tick : 0, ns_per_tick};
    return now_ns;
}
