#include "record/work.h"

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
 * docs/method.md sums this up. */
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
