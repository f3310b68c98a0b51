#include "record/work.h"

#include "base/clock.h"

#include <sys/param.h>

INTERN_TABLE(work_table, "kernels", 4 * MIB);
DETAIL_TABLE(share_table, "kernels by line", 8 * MIB);

enum { WARM_UP_CALLS = 8, FIRST_CALLS = 16, FIRST_CALLS_OF_LINE = 2, SPARSEST = 1024 };
/* A reading costs the host 15 to 50 us, which is affordable around every call of this length. */
static const int64_t LONG_WORK_NS = MILLISECOND;
/* Below this, a reading costs more than the work. */
static const int64_t SHORT_WORK_NS = 15 * MICROSECOND;
enum { SHORT_WORK_FACTOR = 4 };

const char *const direction_names[DIRECTION_COUNT] = {"host-to-host",   "host-to-device",
                                                      "device-to-host", "device-to-device",
                                                      "peer-to-peer",   "prefetch"};

static PER_PROCESS atomic_int_least64_t all_calls;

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

/* The share of calls that are timed falls as they add up, while the number of readings still grows.
 * docs/performance.md states these rules. */
uint32_t work_sparseness(const struct work *work) {
    int64_t calls = LOAD(work->calls), others = MAX(LOAD(all_calls) - calls, 0);
    if (calls < FIRST_CALLS_OF_LINE || LOAD(whole_of(work)->calls) < FIRST_CALLS)
        return 1;
    int64_t alone = MIN(calls / 8, 2 * square_root(calls));
    /* A hundred kernels must not cost a hundred times the readings of one. */
    int64_t among_others = MIN(MIN(4 * calls, others / 16), SPARSEST);
    int64_t length_ns = MIN(MAX(LOAD(work->recent_ns), 1), SECOND);
    /* A line's first readings may still be under way. */
    int64_t usual_ns = MAX(length_ns, LOAD(whole_of(work)->recent_ns));
    if (usual_ns > 1 && usual_ns < SHORT_WORK_NS)
        among_others *= SHORT_WORK_FACTOR;
    int64_t one_in = MAX(MIN(alone, SPARSEST), among_others);
    return (uint32_t)MAX(MIN(one_in, 2 * LONG_WORK_NS * LONG_WORK_NS / (length_ns * length_ns)), 1);
}

void work_add_reading(struct work *work, int64_t gpu_ns, unsigned one_in, bool beside_others) {
    struct readings *readings = beside_others ? &work->beside_others : &work->alone;
    STORE(work->recent_ns, MAX(gpu_ns, LOAD(work->recent_ns) / 8));
    STORE(readings->longest_ns, MAX(gpu_ns, LOAD(readings->longest_ns)));
    ADD(readings->total_ns, gpu_ns);
    if (ADD(readings->count, 1) < WARM_UP_CALLS)
        ADD(readings->warm_up_ns, gpu_ns);
    ADD(readings->represented_ns, gpu_ns * (one_in - 1));
    ADD(readings->represented, one_in - 1);
    if (gpu_ns * (one_in - 1) > LOAD(readings->heaviest_ns)) {
        STORE(readings->heaviest_ns, gpu_ns * (one_in - 1));
        STORE(readings->heaviest, one_in - 1);
    }
    if (work->whole)
        work_add_reading(work->whole, gpu_ns, one_in, beside_others);
}

/* What readings say of the calls that were not timed. */
struct evidence {
    int64_t timed, timed_ns, warm_ups, warm_up_ns, represented, represented_ns;
};

/* The first calls speak for the rest only if nothing else can, and the warm-up last of all. */
static double mean_by(struct evidence by) {
    if (by.represented > 0)
        return (double)by.represented_ns / (double)by.represented;
    if (by.timed > by.warm_ups)
        return (double)(by.timed_ns - by.warm_up_ns) / (double)(by.timed - by.warm_ups);
    return (double)by.timed_ns / (double)by.timed;
}

/* Another process's turn on the GPU, or a host that lost its processor, makes one reading far too
 * long. Such a one would decide the estimate by itself, so it counts only once. */
static double mean_without_freak(struct evidence all, const struct readings *suspect) {
    enum { FREAK_FACTOR = 8 };
    int64_t weight = LOAD(suspect->heaviest), weighted_ns = LOAD(suspect->heaviest_ns);
    if (weight == 0 || all.timed < 2 || weighted_ns <= all.represented_ns / 2)
        return mean_by(all);
    int64_t reading_ns = weighted_ns / weight;
    struct evidence rest = all;
    rest.timed--;
    rest.timed_ns -= reading_ns;
    rest.represented -= weight;
    rest.represented_ns -= weighted_ns;
    return (double)reading_ns > FREAK_FACTOR * mean_by(rest) ? mean_by(rest) : mean_by(all);
}

static int64_t extrapolate(int64_t calls, const struct readings *a, const struct readings *b) {
#define BOTH(member) (LOAD(a->member) + LOAD(b->member))
    struct evidence all = {
        .timed = BOTH(count),
        .timed_ns = BOTH(total_ns),
        .warm_ups = MIN(LOAD(a->count), WARM_UP_CALLS) + MIN(LOAD(b->count), WARM_UP_CALLS),
        .warm_up_ns = BOTH(warm_up_ns),
        .represented = BOTH(represented),
        .represented_ns = BOTH(represented_ns),
    };
#undef BOTH
    if (all.timed == 0)
        return -1;
    double mean = mean_without_freak(all, LOAD(a->heaviest_ns) >= LOAD(b->heaviest_ns) ? a : b);
    return all.timed_ns + (calls > all.timed ? (int64_t)(mean * (double)(calls - all.timed)) : 0);
}

/* Only readings taken alone can tell the work's own time from its wait for a turn. */
struct estimate work_estimate(const struct work *work) {
    enum { ENOUGH_ALONE = 3, SMALLEST_SHARE_WORTH_DOUBT = 4 };
    static const struct readings none;
    const struct readings *alone = &work->alone, *beside = &work->beside_others;
    int64_t calls = LOAD(work->calls), shared = LOAD(beside->count), own = LOAD(alone->count);
    struct estimate all = {extrapolate(calls, alone, beside), own + shared, 0, false};
    if (shared == 0)
        return all;
    if (own < ENOUGH_ALONE) {
        all.may_include_waiting =
            LOAD(beside->total_ns) > LOAD(alone->total_ns) / SMALLEST_SHARE_WORTH_DOUBT;
        return all;
    }
    int64_t own_ns = extrapolate(calls, alone, &none);
    if (LOAD(beside->total_ns) / shared > 2 * LOAD(alone->longest_ns) && own_ns < all.gpu_ns)
        return (struct estimate){own_ns, own, all.gpu_ns - own_ns, false};
    all.may_include_waiting = all.gpu_ns - own_ns > own_ns / SMALLEST_SHARE_WORTH_DOUBT;
    return all;
}
