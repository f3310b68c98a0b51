#include "unit.h"

#include "base/clock.h"
#include "support/quick_clock.h"

/* Far more than it drifts, far less than the millisecond between its looks. */
static const int64_t TOLERANCE = 50 * MICROSECOND;

static void follow_the_system(struct quick_clock *clock, int64_t duration_ns) {
    for (int64_t end_ns = clock_ns() + duration_ns, last_ns = 0; last_ns < end_ns;) {
        int64_t before_ns = clock_ns(), now_ns = quick_clock_ns(clock);
        assert_in_range(now_ns, before_ns - TOLERANCE, clock_ns() + TOLERANCE);
        assert_true(now_ns >= last_ns);
        last_ns = now_ns;
    }
}

TEST(it_keeps_the_systems_time_and_never_goes_back) {
    struct quick_clock clock = {0};
    quick_clocks_start();
    follow_the_system(&clock, 100 * MILLISECOND);
}

TEST(a_counter_that_jumps_is_not_believed) {
    struct quick_clock clock = {0};
    quick_clocks_start();
    for (int64_t jump = -SECOND; jump <= SECOND; jump += 2 * SECOND) {
        follow_the_system(&clock, 10 * MILLISECOND);
        clock.ticks += (uint64_t)jump;
        nanosleep(&(struct timespec){0, MILLISECOND}, NULL);
        follow_the_system(&clock, 10 * MILLISECOND);
    }
}
