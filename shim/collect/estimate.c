#include "collect/estimate.h"

#include <sys/param.h>

/* The readings from which the time of untimed calls is estimated. */
struct evidence {
    int64_t timed, timed_ns, warm_ups, warm_up_ns, represented, represented_ns;
};

/* The mean comes from the sampled calls. Without any it comes from the first calls, and from the
 * warm-up only as a last resort. */
static double mean_by(struct evidence by) {
    if (by.represented > 0)
        return (double)by.represented_ns / (double)by.represented;
    if (by.timed > by.warm_ups)
        return (double)(by.timed_ns - by.warm_up_ns) / (double)(by.timed - by.warm_ups);
    return (double)by.timed_ns / (double)by.timed;
}

/* A reading is far too long if another process used the GPU, or the host thread was preempted. Such
 * an outlier would decide the estimate, so it counts only for its own call. */
static double mean_without_outlier(struct evidence all, const struct readings *suspect) {
    enum { OUTLIER_FACTOR = 8 };
    int64_t weight = LOAD(suspect->heaviest), weighted_ns = LOAD(suspect->heaviest_ns);
    if (weight == 0 || all.timed < 2 || weighted_ns <= all.represented_ns / 2)
        return mean_by(all);
    int64_t reading_ns = weighted_ns / weight;
    struct evidence rest = all;
    rest.timed--;
    rest.timed_ns -= reading_ns;
    rest.represented -= weight;
    rest.represented_ns -= weighted_ns;
    return (double)reading_ns > OUTLIER_FACTOR * mean_by(rest) ? mean_by(rest) : mean_by(all);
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
    double mean = mean_without_outlier(all, LOAD(a->heaviest_ns) >= LOAD(b->heaviest_ns) ? a : b);
    return all.timed_ns + (calls > all.timed ? (int64_t)(mean * (double)(calls - all.timed)) : 0);
}

/* Only readings taken while other streams were idle separate the work's own time from its wait for
 * them. */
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
