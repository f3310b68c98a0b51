#include "record/work.h"

#include "base/clock.h"

#include <sys/param.h>

INTERN_TABLE(work_table, "kernels", 4 * MIB);

enum { WARM_UP_CALLS = 8, FIRST_CALLS = 16, SPARSEST = 1024 };
/* A reading costs the host 15 to 50 us, which is affordable around every call of this length. */
static const double LONG_WORK_NS = MILLISECOND;

const char *const direction_names[DIRECTION_COUNT] = {
    "host-to-host", "host-to-device", "device-to-host", "device-to-device", "peer-to-peer"};

static PER_PROCESS atomic_int_least64_t all_calls;

struct work *work_at(struct work_key key) {
    return intern(&work_table, &key, sizeof key, sizeof(struct work));
}

void work_add_calls(struct work *work, int64_t calls) {
    ADD(work->calls, calls);
    ADD(all_calls, calls);
}

/* To the nearest power of two. */
static int64_t square_root(int64_t value) {
    return (int64_t)1 << (64 - __builtin_clzll((uint64_t)value | 1)) / 2;
}

/* The share of calls that are timed falls as they add up, while the number of readings still grows.
 * docs/timing.md states these rules. */
uint32_t work_sparseness(const struct work *work) {
    int64_t calls = LOAD(work->calls), others = MAX(LOAD(all_calls) - calls, 0);
    if (calls < FIRST_CALLS)
        return 1;
    int64_t alone = MIN(calls / 8, 2 * square_root(calls));
    /* A hundred kernels must not cost a hundred times the readings of one. */
    int64_t among_others = MIN(4 * calls, others / 16);
    double one_in = (double)MIN(MAX(alone, among_others), SPARSEST);
    double shortness = LONG_WORK_NS / (double)MAX(LOAD(work->recent_ns), 1);
    return (uint32_t)MAX(MIN(one_in, 2 * shortness * shortness), 1);
}

void work_add_reading(struct work *work, int64_t gpu_ns, unsigned one_in) {
    STORE(work->recent_ns, MAX(gpu_ns, LOAD(work->recent_ns) / 8));
    ADD(work->timed_ns, gpu_ns);
    if (ADD(work->timed, 1) < WARM_UP_CALLS)
        ADD(work->warm_up_ns, gpu_ns);
    ADD(work->represented_ns, gpu_ns * (one_in - 1));
    ADD(work->represented, one_in - 1);
}

int64_t work_estimate_ns(const struct work *work) {
    int64_t timed = LOAD(work->timed), timed_ns = LOAD(work->timed_ns);
    int64_t represented = LOAD(work->represented), untimed = LOAD(work->calls) - timed;
    if (timed == 0)
        return -1;
    /* The first calls speak for the others only if nothing else can, and the warm-up last of all.
     */
    double mean = (double)timed_ns / (double)timed;
    if (represented)
        mean = (double)LOAD(work->represented_ns) / (double)represented;
    else if (timed > WARM_UP_CALLS)
        mean = (double)(timed_ns - LOAD(work->warm_up_ns)) / (double)(timed - WARM_UP_CALLS);
    return timed_ns + (untimed > 0 ? (int64_t)(mean * (double)untimed) : 0);
}
