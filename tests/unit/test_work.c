#include "unit.h"

#include "base/clock.h"
#include "collect/estimate.h"
#include "record/tallies.h"
#include "support/process.h"

#include <math.h>

enum { CALLS = 100000, SEEDS = 40 };

typedef int64_t workload(int64_t call);

static struct work *new_work_of(enum work_type type) {
    static uint32_t made;
    return work_at((struct work_key){"work", type, .size_class = made++});
}

static struct work *new_work(void) {
    return new_work_of(WORK_KERNEL);
}

/* Returns its duration. */
static int64_t launch_once(struct sampling *thread, struct work *work, int64_t gpu_ns) {
    struct tally *tally = tally_at(NULL, (struct tally_key){thread, work, NULL, WORK_KERNEL, 0});
    if (!tally->work)
        tally_start(tally, work, thread);
    bool is_due = tally_is_due(tally);
    tally_count(tally);
    if (is_due) {
        work_add_reading(work, gpu_ns, tally->one_in, false);
        tally_draw(tally, thread);
    }
    return gpu_ns;
}

static struct sampling *new_thread(uint64_t seed) {
    struct sampling *thread = heap_alloc(sizeof *thread);
    thread->random = hash_mix(0, seed);
    return thread;
}

/* Returns the true total. */
static int64_t launch(struct work *work, workload *duration_of, int64_t calls, uint64_t seed) {
    struct sampling *thread = new_thread(seed);
    int64_t total_ns = 0;
    for (int64_t call = 0; call < calls; call++)
        total_ns += launch_once(thread, work, duration_of(call));
    tallies_gather();
    return total_ns;
}

/* The seeds are fixed. The limits are about four standard errors of each workload. */
static void assert_estimates(workload *duration_of, double most_error, double most_bias) {
    double bias = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        process_forget(false); /* earlier work would thin out the readings */
        struct work *work = new_work();
        double truth = (double)launch(work, duration_of, CALLS, seed);
        double error = (double)work_estimate(work).gpu_ns / truth - 1;
        if (fabs(error) > most_error)
            fail_msg("seed %d: off by %.1f%%", (int)seed, 100 * error);
        bias += error / SEEDS;
    }
    if (fabs(bias) > most_bias)
        fail_msg("biased by %.2f%%", 100 * bias);
}

static int64_t steady(int64_t call) {
    return (void)call, 5 * MICROSECOND;
}

static int64_t slow(int64_t call) {
    return 2 * MILLISECOND + call;
}

static int64_t alternating(int64_t call) {
    return call % 2 ? 5 * MICROSECOND : 25 * MICROSECOND;
}

static int64_t period_of_the_sampler(int64_t call) {
    return call % 64 ? 5 * MICROSECOND : 100 * MICROSECOND;
}

static int64_t slow_warm_up(int64_t call) {
    return call < 3 ? 50 * MILLISECOND : 5 * MICROSECOND;
}

static int64_t two_phases(int64_t call) {
    return call < CALLS / 2 ? 300 * MICROSECOND : 5 * MICROSECOND;
}

static int64_t mixed(int64_t call) {
    return (void)call, (int64_t)(MICROSECOND << random_below(8));
}

TEST(without_a_reading_there_is_no_estimate) {
    struct work *work = new_work();
    ADD(work->calls, 5);
    assert_int_equal(work_estimate(work).gpu_ns, -1);
}

TEST(first_calls_and_long_calls_are_all_timed) {
    struct work *few = new_work(), *long_ones = new_work();
    int64_t few_ns = launch(few, alternating, 16, 1), long_ns = launch(long_ones, slow, 5000, 1);
    assert_int_equal(few->alone.count, 16);
    assert_int_equal(work_estimate(few).gpu_ns, few_ns);
    assert_int_equal(long_ones->alone.count, 5000);
    assert_int_equal(work_estimate(long_ones).gpu_ns, long_ns);
}

TEST(short_calls_are_timed_ever_more_rarely) {
    struct work *work = new_work();
    int64_t total_ns = launch(work, steady, CALLS, 1);
    assert_in_range(work->alone.count, CALLS / 400, CALLS / 200);
    assert_int_equal(work_estimate(work).gpu_ns, total_ns);
}

static int64_t shared_at_first(int64_t call) {
    return call < 20 ? 5 * MILLISECOND : steady(call);
}

TEST(a_run_of_long_readings_is_soon_forgotten) {
    struct work *work = new_work();
    launch(work, shared_at_first, CALLS, 1);
    /* A steady kernel gets about 300 readings, and 512 more show that the long ones are over. */
    assert_in_range(work->alone.count, 600, 900);
}

static int64_t long_and_short(int64_t call) {
    return call % 2 ? steady(call) : 10 * MILLISECOND;
}

TEST(long_calls_between_short_ones_are_all_timed) {
    struct work *work = new_work();
    int64_t total_ns = launch(work, long_and_short, 5000, 1);
    assert_int_equal(work->alone.count, 5000);
    assert_int_equal(work_estimate(work).gpu_ns, total_ns);
}

TEST(periodic_workloads_do_not_alias) {
    assert_estimates(alternating, 0.17, 0.03);
    assert_estimates(period_of_the_sampler, 0.45, 0.07);
}

TEST(a_warm_up_is_counted_once) {
    assert_estimates(slow_warm_up, 1e-6, 1e-6);
}

TEST(a_warm_up_does_not_speak_for_calls_without_a_reading) {
    struct work *work = new_work();
    int64_t total_ns = launch(work, slow_warm_up, 16, 1);
    work_add_calls(work, 100);
    assert_int_equal(work_estimate(work).gpu_ns, total_ns + 100 * steady(0));
}

TEST(one_outlying_reading_counts_once_however_many_calls_it_was_drawn_from) {
    for (int later_readings = 0; later_readings < 4; later_readings++) {
        struct work *work = new_work();
        launch(work, steady, 16, 1);
        work_add_reading(work, 5 * MILLISECOND, 1000, false);
        for (int i = 0; i < later_readings; i++)
            work_add_reading(work, steady(0), 1000, false);
        work_add_calls(work, 4000);
        assert_int_equal(work_estimate(work).gpu_ns, 4015 * steady(0) + 5 * MILLISECOND);
    }
}

TEST(an_unconfirmed_reading_is_inside_the_interval) {
    struct work *work = new_work();
    launch(work, steady, 16, 1);
    work_add_reading(work, steady(0), 1000, false);
    work_add_reading(work, 5 * MILLISECOND, 1000, false);
    work_add_calls(work, 2000);
    struct estimate estimate = work_estimate(work);
    assert_int_equal(estimate.low_ns, estimate.gpu_ns);
    assert_true(estimate.high_ns > 5 * SECOND);
}

TEST(polled_short_work_has_a_wide_interval) {
    struct work *work = new_work();
    int64_t total_ns = launch(work, steady, 1000, 1);
    assert_int_equal(work_estimate(work).high_ns, total_ns);
    work->polled = work->alone.count;
    assert_int_equal(work_estimate(work).low_ns, total_ns / 5 * 3);
    assert_int_equal(work_estimate(work).high_ns, total_ns / 5 * 7);
}

/* A kernel that has work in one step of `one_in`, from the step `quiet_steps` on. */
struct uneven_job {
    int64_t steps, quiet_steps, one_in, short_ns, long_ns;
    int64_t set_up_calls;  /* of another kernel, after this one's first call */
    int64_t earlier_steps; /* of the steady kernels, without this one */
    size_t more_kernels;   /* steady ones, beyond the usual twenty */
};

struct outcome {
    double worst_error, bias;
    int within_15_percent, covered;
    int64_t readings, steady_readings; /* of one kernel in one run, on average */
};

enum { RUNS = 100 };

/* Twenty steady kernels run beside it. A reading arrives 50 steps late, as behind a full queue. */
static struct outcome simulate(struct uneven_job job) {
    enum { MOST_KERNELS = 300, DELAY = 50 };
    size_t kernels = 21 + job.more_kernels;
    struct outcome outcome = {0};
    for (uint64_t seed = 1; seed <= RUNS; seed++) {
        process_forget(false);
        struct sampling *thread = new_thread(seed);
        struct tally tallies[MOST_KERNELS] = {0};
        struct {
            int64_t ns;
            unsigned one_in;
        } unread[DELAY][MOST_KERNELS] = {0};
        int64_t truth = 0;
        for (size_t i = 0; i < kernels; i++)
            tally_start(&tallies[i], new_work(), thread);
        if (job.set_up_calls) {
            truth += job.short_ns;
            tally_count(&tallies[0]);
            tally_draw(&tallies[0], thread);
            work_add_calls(new_work(), job.set_up_calls);
        }
        for (int64_t step = -job.earlier_steps; step < job.steps + DELAY; step++) {
            uint64_t luck = hash_mix(hash_mix(1, seed), (uint64_t)step) >> 8;
            bool is_long = step >= job.quiet_steps && luck % (uint64_t)job.one_in == 0;
            int64_t uneven_ns = is_long ? job.long_ns : job.short_ns;
            truth += step >= 0 && step < job.steps ? uneven_ns : 0;
            for (size_t i = step < 0; i < kernels; i++) {
                struct tally *tally = &tallies[i];
                __auto_type reading = &unread[(step + job.earlier_steps) % DELAY][i];
                if (reading->one_in)
                    work_add_reading(tally->work, reading->ns, reading->one_in, false);
                reading->one_in = step < job.steps && tally_is_due(tally) ? tally->one_in : 0;
                if (step < job.steps)
                    tally_count(tally);
                if (reading->one_in) {
                    reading->ns = i ? 6 * MICROSECOND + (int64_t)(luck % 500) : uneven_ns;
                    tally_draw(tally, thread);
                }
            }
        }
        tally_gather(&tallies[0]);
        struct estimate estimate = work_estimate(tallies[0].work);
        double error = (double)estimate.gpu_ns / (double)truth - 1;
        outcome.worst_error = fmax(outcome.worst_error, fabs(error));
        outcome.bias += error / RUNS;
        outcome.within_15_percent += fabs(error) <= 0.15;
        outcome.covered += estimate.low_ns <= truth && truth <= estimate.high_ns;
        outcome.readings += estimate.timed;
        outcome.steady_readings += work_estimate(tallies[1].work).timed;
    }
    outcome.readings /= RUNS;
    outcome.steady_readings /= RUNS;
    print_message("worst %.3f, bias %.3f, close %d, covered %d, readings %d and %d\n",
                  outcome.worst_error, outcome.bias, outcome.within_15_percent, outcome.covered,
                  (int)outcome.readings, (int)outcome.steady_readings);
    assert_true(fabs(outcome.bias) < 0.02);
    assert_in_range(outcome.within_15_percent, RUNS * 9 / 10, RUNS);
    assert_in_range(outcome.covered, RUNS * 88 / 100, RUNS);
    assert_in_range(outcome.steady_readings, 100, 250);
    return outcome;
}

TEST(a_kernel_with_work_in_one_launch_of_seven_is_estimated_closely) {
    struct outcome outcome = simulate((struct uneven_job){15000, 0, 7, 1000, 200000, 0, 0, 0});
    assert_true(outcome.worst_error < 0.2);
    assert_in_range(outcome.readings, 1000, 4000);
}

TEST(a_kernel_whose_first_readings_are_all_short_is_found_out) {
    assert_true(simulate((struct uneven_job){15000, 100, 7, 1000, 200000, 0, 0, 0}).worst_error <
                0.2);
}

TEST(an_uneven_kernel_is_found_out_after_a_long_set_up) {
    struct uneven_job job = {8000, 100, 7, 1000, 200000, .set_up_calls = 12000};
    assert_true(simulate(job).worst_error < 0.25);
}

TEST(an_uneven_kernel_that_joins_a_running_loop_is_found_out) {
    struct uneven_job job = {8000, 100, 7, 1000, 200000, .earlier_steps = 5000};
    assert_true(simulate(job).worst_error < 0.25);
}

TEST(an_uneven_kernel_among_a_hundred_is_found_out) {
    struct uneven_job job = {15000, 0, 7, 1000, 2000000, .more_kernels = 80};
    assert_true(simulate(job).worst_error < 0.25);
}

TEST(an_uneven_kernel_among_hundreds_is_found_out) {
    struct uneven_job job = {8000, 0, 7, 1000, 2000000, .more_kernels = 240};
    assert_true(simulate(job).worst_error < 0.25);
}

TEST(a_kernel_whose_work_begins_late_is_found_out) {
    assert_true(simulate((struct uneven_job){30000, 3000, 7, 1000, 200000, 0, 0, 0}).worst_error <
                0.25);
}

TEST(hidden_work_is_found_whatever_the_kernel_usually_takes) {
    for (int64_t usual_ns = 6 * MICROSECOND; usual_ns < 200 * MICROSECOND; usual_ns *= 3) {
        struct uneven_job job = {5000, 20, 7, usual_ns, 25 * usual_ns, 0, 0, 0};
        assert_true(simulate(job).worst_error < 0.3);
    }
}

TEST(hidden_work_in_one_launch_of_twenty_is_found) {
    struct uneven_job job = {5000, 20, 20, 6000, 650000, 0, 0, 0};
    assert_true(simulate(job).worst_error < 0.3);
}

TEST(a_neighbour_list_in_a_short_run_is_estimated_closely) {
    simulate((struct uneven_job){4000, 0, 4, 2500, 120000, 0, 0, 0});
}

TEST(a_kernel_that_varies_a_little_needs_few_readings) {
    assert_in_range(simulate((struct uneven_job){15000, 0, 2, 20000, 60000, 0, 0, 0}).readings, 50,
                    300);
}

TEST(the_noise_of_a_short_kernel_buys_no_readings) {
    process_forget(false);
    struct work *even = new_work(), *noisy = new_work();
    for (int i = 0; i < 64; i++) {
        work_add_reading(even, 5 * MICROSECOND, 1, false);
        work_add_reading(noisy, (i % 2 ? 2 : 8) * MICROSECOND, 1, false);
    }
    work_add_calls(even, 20000);
    work_add_calls(noisy, 20000);
    assert_int_equal(work_sparseness(noisy), work_sparseness(even));
}

TEST(two_long_readings_are_believed) {
    struct work *work = new_work();
    launch(work, steady, 16, 1);
    work_add_reading(work, 500 * MICROSECOND, 1000, false);
    work_add_reading(work, 400 * MICROSECOND, 1000, false);
    work_add_calls(work, 2000);
    assert_int_equal(work_estimate(work).gpu_ns, 16 * steady(0) + 2000 * (450 * MICROSECOND));
}

TEST(phases_sampled_at_different_rates_are_weighted) {
    assert_estimates(two_phases, 0.2, 0.03);
}

TEST(a_wide_mix_is_estimated_without_bias) {
    assert_estimates(mixed, 0.33, 0.05);
}

/* The readings beyond their first calls, which would be about 35 for each group alone. */
static int64_t later_readings_among_many(int64_t gpu_ns, int64_t fewest_each) {
    enum { GROUPS = 100, STEPS = 1000, FIRST_CALLS = 16 };
    struct sampling *thread = new_thread(1);
    struct work *works[GROUPS];
    for (size_t i = 0; i < GROUPS; i++)
        works[i] = new_work_of(WORK_COPY);
    for (int call = 0; call < GROUPS * STEPS; call++)
        launch_once(thread, works[call % GROUPS], gpu_ns);
    tallies_gather();
    int64_t readings = 0;
    for (size_t i = 0; i < GROUPS; i++) {
        assert_in_range(works[i]->alone.count - FIRST_CALLS, fewest_each, 6);
        assert_int_equal(work_estimate(works[i]).gpu_ns, STEPS * gpu_ns);
        readings += works[i]->alone.count - FIRST_CALLS;
    }
    return readings;
}

TEST(many_groups_of_copies_share_their_readings) {
    assert_in_range(later_readings_among_many(20 * MICROSECOND, 2), 250, 450);
}

TEST(many_groups_of_short_copies_get_fewer_still) {
    assert_in_range(later_readings_among_many(5 * MICROSECOND, 1), 100, 200);
}

static void assert_search_thins_out(enum work_type type) {
    process_forget(false);
    struct sampling *thread = new_thread(1);
    struct work *even = new_work_of(type), *other = new_work();
    for (int step = 1; step <= CALLS; step++) {
        launch_once(thread, even, steady(step));
        work_add_calls(other, 100);
        if (step == 1000)
            assert_in_range(even->alone.count, 60, 70);
    }
    assert_in_range(even->alone.count, 250, 320);
}

TEST(the_search_of_a_kernel_or_graph_thins_out) {
    assert_search_thins_out(WORK_KERNEL);
    assert_search_thins_out(WORK_GRAPH);
}

TEST(a_tally_that_is_given_other_work_keeps_its_count) {
    struct sampling *thread = new_thread(1);
    struct work *works[] = {new_work(), new_work()};
    struct tally tally = {0};
    for (size_t i = 0; i < 7; i++) {
        tally_start(&tally, works[i % 2], thread);
        tally_count(&tally);
    }
    tally_gather(&tally);
    assert_int_equal(works[0]->calls, 4);
    assert_int_equal(works[1]->calls, 3);
}

TEST(size_classes_rise_twice_per_doubling) {
    assert_int_equal(size_class_of(0), size_class_of(1));
    for (unsigned bits = 1; bits < 64; bits++) {
        uint64_t size = (uint64_t)1 << bits;
        assert_true(size_class_of(size - 1) < size_class_of(size));
        assert_int_equal(size_class_of(size + size / 2 - 1), size_class_of(size));
        assert_int_equal(size_class_of(size + size / 2), size_class_of(size) + 1);
    }
    assert_true(size_class_of(UINT64_MAX) < NEVER_TIMED_CLASS);
}

static void launch_shared(size_t number) {
    launch(work_at((struct work_key){"shared", WORK_KERNEL, .size_class = 0}), steady, CALLS,
           number);
}

TEST(threads_lose_no_call) {
    in_threads(4, launch_shared);
    const struct work *work = intern_first(&work_table);
    assert_int_equal(work->calls, 4 * CALLS);
    assert_int_equal(work_estimate(work).gpu_ns, 4 * CALLS * steady(0));
}
