#include "record/work.h"

#include "base/clock.h"
#include "support/intern.h"

INTERN_TABLE(strata, "kernels", 4 * MIB);

enum { CALLS_PER_STEP = 8, SPARSEST = 1024 };
/* A reading costs the host tens of microseconds: affordable once in this much GPU time. */
static const int64_t GPU_TIME_PER_READING = 2 * MILLISECOND;

const char *direction_name(enum direction direction) {
    static const char *const names[DIRECTION_COUNT] = {
        "host-to-host", "host-to-device", "device-to-host", "device-to-device", "peer-to-peer"};
    return names[direction];
}

struct work *work_at(struct work_key key) {
    return intern(&strata, &key, sizeof key, sizeof(struct work));
}

struct work *work_first(void) {
    return intern_first(&strata);
}

/* About twice the square root: the share of calls that are timed falls as they add up, while the
 * number of readings still grows. */
static int64_t sparseness_after(int64_t calls) {
    int bits = 63 - __builtin_clzll((uint64_t)calls | 1);
    int64_t root = (int64_t)1 << (bits + 3) / 2, early = calls / CALLS_PER_STEP;
    int64_t one_in = early < root ? early : root;
    return one_in < SPARSEST ? one_in : SPARSEST;
}

/* The draw is random, not every nth call, which would alias with a periodic workload. */
unsigned work_draw(struct work *work, struct thread *thread) {
    int64_t one_in = sparseness_after(LOAD(work->calls));
    int64_t timed = LOAD(work->timed), timed_ns = LOAD(work->timed_ns);
    if (timed_ns > 0 &&
        (double)one_in * (double)timed_ns > (double)GPU_TIME_PER_READING * (double)timed)
        one_in = GPU_TIME_PER_READING * timed / timed_ns;
    if (one_in <= 1)
        return 1;
    return (thread_random(thread) * (uint64_t)one_in) >> 32 == 0 ? (unsigned)one_in : 0;
}

void work_add_reading(struct work *work, int64_t gpu_ns, unsigned one_in) {
    ADD(work->timed_ns, gpu_ns);
    ADD(work->timed, 1);
    ADD(work->represented_ns, gpu_ns * (one_in - 1));
    ADD(work->represented, one_in - 1);
}

int64_t work_estimate_ns(const struct work *work) {
    int64_t timed = LOAD(work->timed), timed_ns = LOAD(work->timed_ns);
    int64_t represented = LOAD(work->represented), untimed = LOAD(work->calls) - timed;
    if (timed == 0)
        return -1;
    /* The first calls include the warm-up: they speak for the others only if nothing else can. */
    double mean = represented ? (double)LOAD(work->represented_ns) / (double)represented
                              : (double)timed_ns / (double)timed;
    return timed_ns + (untimed > 0 ? (int64_t)(mean * (double)untimed) : 0);
}
