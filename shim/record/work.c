#include "record/work.h"

#include "base/clock.h"
#include "support/intern.h"

#include <sys/param.h>

INTERN_TABLE(strata, "kernels", 4 * MIB);

enum { FIRST_CALLS = 16, OWN_CALLS_PER_STEP = 8, ALL_CALLS_PER_STEP = 64, SPARSEST = 1024 };
/* A reading costs the host about 15 us: affordable once in this much GPU time. Where calls are
 * shorter than LONG_WORK the host is what holds a job up, and that time grows in proportion. */
static const int64_t GPU_TIME_PER_READING = 2 * MILLISECOND, LONG_WORK = 250 * MICROSECOND;

const char *const direction_names[DIRECTION_COUNT] = {
    "host-to-host", "host-to-device", "device-to-host", "device-to-device", "peer-to-peer"};

static PER_PROCESS atomic_int_least64_t all_calls;

struct work *work_at(struct work_key key) {
    return intern(&strata, &key, sizeof key, sizeof(struct work));
}

struct work *work_first(void) {
    return intern_first(&strata);
}

void work_add_calls(struct work *work, int64_t calls) {
    ADD(work->calls, calls);
    ADD(all_calls, calls);
}

/* About twice the square root: the share of calls that are timed falls as they add up, while the
 * number of readings still grows. */
static int64_t sparseness_after(int64_t calls, int64_t calls_per_step) {
    int bits = 63 - __builtin_clzll((uint64_t)calls | 1);
    return MIN(MIN(calls / calls_per_step, (int64_t)1 << (bits + 3) / 2), SPARSEST);
}

uint32_t work_sparseness(const struct work *work) {
    int64_t calls = LOAD(work->calls), timed = LOAD(work->timed), timed_ns = LOAD(work->timed_ns);
    if (calls < FIRST_CALLS)
        return 1;
    /* A hundred kernels must not cost a hundred times the readings of one. Each still gets a
     * reading whenever its own calls have doubled. */
    int64_t shared = MIN(calls, sparseness_after(LOAD(all_calls), ALL_CALLS_PER_STEP));
    int64_t one_in = MAX(shared, sparseness_after(calls, OWN_CALLS_PER_STEP));
    if (timed_ns > 0) {
        double calls_per_reading = (double)GPU_TIME_PER_READING * (double)timed / (double)timed_ns;
        calls_per_reading *= MAX(1, calls_per_reading * LONG_WORK / GPU_TIME_PER_READING);
        one_in = (int64_t)MIN((double)one_in, calls_per_reading);
    }
    return (uint32_t)MAX(one_in, 1);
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
