#include "record/work.h"

#include "arch.h"
#include "base/clock.h"

#include <sys/param.h>

INTERN_TABLE(work_table, "kernels");
DETAIL_TABLE(share_table, "kernels by line");

enum { FIRST_CALLS = 16, FIRST_CALLS_OF_LINE = 2, SPARSEST = 1024 };
/* A reading costs the host 15 to 50 us, which is affordable around every call of this length. */
static const int64_t LONG_WORK_NS = MILLISECOND;
/* Below this, a reading costs more than the work. */
static const int64_t SHORT_WORK_NS = 15 * MICROSECOND;
enum { SHORT_WORK_FACTOR = 4 };

const char *const direction_names[DIRECTION_COUNT] = {"host-to-host",   "host-to-device",
                                                      "device-to-host", "device-to-device",
                                                      "peer-to-peer",   "prefetch"};

static PER_PROCESS atomic_int_least64_t all_calls, all_gpu_ns;

struct work *work_at(struct work_key key) {
    struct work_key of_whole = {key.subject, key.type, key.size_class, NULL};
    struct work *whole = intern(&work_table, &of_whole, sizeof key, sizeof *whole);
    struct work *share = whole && key.line
                             ? intern_add(&share_table, &(struct work){key, .whole = whole},
                                          sizeof key, sizeof *share)
                             : NULL;
    return share ? share : whole;
}

void work_add_calls(struct work *work, int64_t calls) {
    ADD(work->calls, calls);
    if (work->whole)
        ADD(work->whole->calls, calls);
    ADD(all_calls, calls);
}

/* To the nearest power of two. */
static int64_t square_root(int64_t value) {
    return (int64_t)1 << (64 - __builtin_clzll((uint64_t)value | 1)) / 2;
}

/* How many readings work needs each time that its calls grow by a factor of e, for a standard error
 * of 4 to 8%. Work with under a twentieth of the GPU's time may be less exact. */
static double readings_needed(struct moments of, int64_t calls) {
    enum { READINGS_PER_VARIANCE = 64, MOST_READINGS = 4096, HEAVY_SHARE = 20 };
    /* The readings of an even kernel scatter by this much, which must not buy more of them. */
    static const double NOISE_NS = 3 * MICROSECOND;
    if (of.weight < 2 || of.sum <= 0)
        return 0;
    double squares = of.squares - of.weight * NOISE_NS * NOISE_NS;
    double variance = MAX(squares * of.weight / (of.sum * of.sum) - 1, 0); /* over mean^2 */
    double total_ns = of.sum / of.weight * (double)calls;
    double weight = MIN(HEAVY_SHARE * total_ns / (double)MAX(LOAD(all_gpu_ns), 1), 1);
    return MIN(READINGS_PER_VARIANCE * variance * (2 + variance), MOST_READINGS) * weight * weight;
}

/* The readings after the warm-up, with and without the longest. */
struct recurring {
    struct moments all, rest;
};

static struct recurring recurring_of(const struct work *work) {
    const struct spread *a = &work->alone.spread, *b = &work->beside_others.spread;
    struct moments all = moments_of(&a->plain), more = moments_of(&b->plain);
    all =
        (struct moments){all.weight + more.weight, all.sum + more.sum, all.squares + more.squares};
    struct recurring found = {all, all};
    if (all.weight > 0)
        moments_add(&found.rest, (double)MAX(LOAD(a->longest_ns), LOAD(b->longest_ns)), -1);
    return found;
}

/* Long readings that have stopped coming, as when another process has left the GPU, are forgotten.
 */
static bool has_recent_long_one(const struct spread *spread) {
    enum { READINGS_REMEMBERED = 512 };
    return LOAD(spread->longest_ns) > 0 && LOAD(spread->since_long_one) < READINGS_REMEMBERED;
}

/* One long reading buys only enough readings to see whether it recurs. */
static int64_t sparseness_by_spread(const struct work *work) {
    enum { READINGS_TO_CONFIRM = 128, FREE_READINGS = 256 };
    static const double WORK_PER_READING_NS = 128 * MICROSECOND;
    struct recurring of = recurring_of(work);
    int64_t calls = LOAD(work->calls);
    double to_confirm = MIN(readings_needed(of.all, calls), READINGS_TO_CONFIRM);
    double needed = MAX(readings_needed(of.rest, calls), to_confirm);
    if (needed < 1 || !(has_recent_long_one(&work->alone.spread) ||
                        has_recent_long_one(&work->beside_others.spread)))
        return INT64_MAX;
    double affordable =
        MIN(WORK_PER_READING_NS * of.all.weight / of.all.sum, (double)calls / FREE_READINGS);
    return (int64_t)MAX(1 + (double)calls / needed, affordable);
}

/* A kernel or graph may have extra work in only some launches, which its first readings can all
 * miss. The search thins out but goes on, since that work may begin late. */
static int64_t sparseness_of_search(const struct work *whole) {
    enum { DENSEST = 20, READINGS_PER_GROWTH = 50 }; /* as its calls grow by a factor of e */
    return is_launch(whole->key.type) ? MAX(LOAD(whole->calls) / READINGS_PER_GROWTH, DENSEST)
                                      : INT64_MAX;
}

/* Apart, so that its arithmetic stays between the changes of floating-point state. */
APART static int64_t sparseness_if_uneven(const struct work *work) {
    int64_t one_in = sparseness_by_spread(work);
    return work->whole ? MIN(one_in, sparseness_by_spread(work->whole)) : one_in;
}

/* The share of calls that are timed falls as they add up, while the number of readings still grows.
 * docs/method.md sums this up. */
uint32_t work_sparseness(const struct work *work) {
    int64_t calls = LOAD(work->calls), others = MAX(LOAD(all_calls) - calls, 0);
    if (calls < FIRST_CALLS_OF_LINE || LOAD(whole_of(work)->calls) < FIRST_CALLS)
        return 1;
    int64_t alone = MIN(calls / 8, 2 * square_root(calls));
    /* A hundred groups must not cost a hundred times the readings of one. */
    int64_t among_others = MIN(MIN(4 * calls, others / 16), SPARSEST);
    int64_t length_ns = MIN(MAX(LOAD(work->recent_ns), 1), SECOND);
    /* A line's first readings may still be under way. */
    int64_t usual_ns = MAX(length_ns, LOAD(whole_of(work)->recent_ns));
    if (usual_ns > 1 && usual_ns < SHORT_WORK_NS)
        among_others *= SHORT_WORK_FACTOR;
    int64_t one_in = MAX(MIN(alone, SPARSEST), among_others);
    unsigned float_state = arch_swap_float_state(ARCH_USUAL_FLOAT_STATE);
    int64_t if_uneven = sparseness_if_uneven(work);
    arch_swap_float_state(float_state);
    int64_t to_search = sparseness_of_search(whole_of(work));
    one_in = MIN(one_in, MIN(if_uneven, to_search));
    return (uint32_t)MAX(MIN(one_in, 2 * LONG_WORK_NS * LONG_WORK_NS / (length_ns * length_ns)), 1);
}

static void add_to_shared(struct shared_moments *to, double ns, double weight) {
    struct moments sums = moments_of(to);
    moments_add(&sums, ns, weight);
    STORE(to->weight, sums.weight);
    STORE(to->sum, sums.sum);
    STORE(to->squares, sums.squares);
}

APART static void add_to_spread(struct spread *spread, int64_t gpu_ns, unsigned one_in) {
    int64_t longest_ns = LOAD(spread->longest_ns);
    add_to_shared(&spread->plain, (double)gpu_ns, 1);
    add_to_shared(&spread->by_chance, (double)gpu_ns, (double)one_in * (one_in - 1));
    struct moments plain = moments_of(&spread->plain);
    bool is_long = (double)gpu_ns * (double)gpu_ns * plain.weight >= plain.squares;
    STORE(spread->since_long_one, is_long ? 0 : LOAD(spread->since_long_one) + 1);
    STORE(spread->second_longest_ns, MAX(MIN(gpu_ns, longest_ns), LOAD(spread->second_longest_ns)));
    if (gpu_ns > longest_ns) {
        STORE(spread->longest_ns, gpu_ns);
        STORE(spread->longest_one_in, one_in);
    }
}

static void add_reading(struct work *work, int64_t gpu_ns, unsigned one_in, bool beside_others) {
    struct readings *readings = beside_others ? &work->beside_others : &work->alone;
    STORE(work->recent_ns, MAX(gpu_ns, LOAD(work->recent_ns) / 8));
    STORE(readings->longest_ns, MAX(gpu_ns, LOAD(readings->longest_ns)));
    ADD(readings->total_ns, gpu_ns);
    bool is_warm_up = ADD(readings->count, 1) < WARM_UP_CALLS;
    if (is_warm_up)
        ADD(readings->warm_up_ns, gpu_ns);
    if (!is_warm_up || one_in > 1)
        add_to_spread(&readings->spread, gpu_ns, one_in);
    ADD(readings->represented_ns, gpu_ns * (one_in - 1));
    ADD(readings->represented, one_in - 1);
}

void work_add_reading(struct work *work, int64_t gpu_ns, unsigned one_in, bool beside_others) {
    unsigned float_state = arch_swap_float_state(ARCH_USUAL_FLOAT_STATE);
    ADD(all_gpu_ns, gpu_ns * one_in);
    add_reading(work, gpu_ns, one_in, beside_others);
    if (work->whole)
        add_reading(work->whole, gpu_ns, one_in, beside_others);
    arch_swap_float_state(float_state);
}
