#include "unit.h"

#include "base/lock.h"

enum { THREADS = 4, TURNS = 100000 };

static struct lock lock;
static int64_t turns;

static void take_turns(size_t unused) {
    (void)unused;
    for (int i = 0; i < TURNS; i++) {
        lock_take(&lock);
        turns++;
        lock_release(&lock);
    }
}

TEST(one_thread_holds_it_at_a_time) {
    in_threads(THREADS, take_turns);
    assert_int_equal(turns, THREADS * TURNS);
}

TEST(a_wait_that_runs_out_holds_nothing) {
    lock_take(&lock);
    assert_false(lock_within(&lock, 0));
    assert_false(lock_within(&lock, MILLISECOND));
    assert_int_equal(locks_held, 1);
    lock_release(&lock);
    assert_true(lock_within(&lock, 0));
    lock_release(&lock);
    assert_int_equal(locks_held, 0);
}
