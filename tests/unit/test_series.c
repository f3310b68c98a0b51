#include "unit.h"

#include "base/clock.h"
#include "base/heap.h"
#include "record/series.h"

struct change {
    int64_t time_ns, value;
};

/* A change at the very instant comes after the sample. */
static int64_t value_before(const struct change *changes, size_t count, int64_t time_ns) {
    while (count > 0 && changes[count - 1].time_ns >= time_ns)
        count--;
    return count ? changes[count - 1].value : 0;
}

static void assert_exact(const struct series *series, const struct change *changes, size_t count,
                         int64_t now_ns) {
    int64_t values[SERIES_LENGTH], spacing_ns = series_spacing_ns(now_ns);
    size_t length = series_read(series, now_ns, changes[count - 1].value, values);
    assert_int_equal(length, now_ns / spacing_ns + 1);
    assert_in_range(length, 1, SERIES_LENGTH);
    for (size_t i = 0; i < length; i++)
        assert_int_equal(values[i], value_before(changes, count, (int64_t)i * spacing_ns));
}

TEST(every_instant_holds_the_exact_value) {
    for (unsigned gap_bits = 10; gap_bits < 50; gap_bits++) {
        struct series series = {0};
        struct change changes[200];
        int64_t time_ns = 0, value = 0;
        for (size_t i = 0; i < LENGTH(changes); i++) {
            time_ns += (int64_t)random_below((uint64_t)1 << (gap_bits - random_below(10)));
            series_advance(&series, time_ns, value);
            value = random_below(4) ? (int64_t)random_below(1000) : 0;
            changes[i] = (struct change){time_ns, value};
            assert_exact(&series, changes, i + 1, time_ns);
            assert_exact(&series, changes, i + 1, 5 * time_ns);
        }
    }
}

TEST(a_long_run_uses_at_least_half_of_the_instants) {
    for (int64_t time_ns = SECOND; time_ns < INT64_MAX / 4; time_ns += time_ns / 3)
        assert_in_range(time_ns / series_spacing_ns(time_ns), SERIES_LENGTH / 2, SERIES_LENGTH - 1);
}

TEST(zeros_take_no_memory) {
    struct series series = {0};
    series_advance(&series, 100 * SECOND, 0);
    assert_null(series.values);
}

TEST(a_time_from_the_past_rewrites_nothing) {
    struct series series = {0};
    int64_t before[SERIES_LENGTH], after[SERIES_LENGTH];
    series_advance(&series, SECOND, 5);
    size_t length = series_read(&series, SECOND, 5, before);
    series_advance(&series, MILLISECOND, 9);
    series_advance(&series, -1, 9);
    assert_int_equal(series_read(&series, SECOND, 9, after), length);
    assert_memory_equal(before, after, length * sizeof *before);
}
