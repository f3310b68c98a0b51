#include "timing/milestones.h"

#include "base/heap.h"
#include "base/options.h"
#include "gpu/capture.h"
#include "gpu/driver.h"
#include "timing/polling.h"

#include <sys/param.h>

enum { RING_LENGTH = 64, LOOKS_PER_STALL = 8 };

struct milestones {
    struct milestones *older;
    struct context *context;
    unsigned context_age;
    atomic_uint_least64_t placed, passed;
    atomic_int_least64_t moved_ns, seen_unfinished_ns;
    _Atomic(CUevent) events[RING_LENGTH];
    atomic_int_least64_t placed_ns[RING_LENGTH];
};

static PER_PROCESS _Atomic(struct milestones *) newest;

static void look_at(struct milestones *all) {
    uint64_t placed = all->placed, passed = all->passed;
    /* The host may be more than a ring ahead. */
    uint64_t next = MAX(passed, placed - MIN(placed, RING_LENGTH));
    for (; next < placed; next++) {
        int64_t now_ns = clock_ns();
        /* An event that went with its context counts as passed. */
        if (all->context->age == all->context_age &&
            DRIVER_CALL(cuEventQuery, all->events[next % RING_LENGTH]) == CUDA_ERROR_NOT_READY) {
            all->moved_ns = MAX(all->moved_ns, all->placed_ns[next % RING_LENGTH]);
            all->seen_unfinished_ns = now_ns;
            return;
        }
        all->moved_ns = clock_ns();
        all->passed = next + 1;
    }
}

int64_t milestones_look(void) {
    for (struct milestones *all = newest; all; all = all->older) {
        CUstreamCaptureMode mode;
        if (all->passed < all->placed && context_begin_use(all->context, &mode)) {
            look_at(all);
            context_end_use(all->context, mode);
        }
    }
    return newest ? MIN(options.stall * MILLISECOND / LOOKS_PER_STALL, SECOND / 2) : 0;
}

static struct milestones *make(struct context *context) {
    struct milestones *made = heap_alloc(sizeof *made);
    if (!made)
        return NULL;
    made->context = context;
    made->context_age = context->age;
    struct milestones *older = newest;
    do
        made->older = older;
    while (!atomic_compare_exchange_weak(&newest, &older, made));
    polling_wake();
    return made;
}

static bool record(struct milestones *all, _Atomic(CUevent) *slot, CUstream stream) {
    CUevent event = *slot;
    if (!event && context_enter(all->context)) {
        if (DRIVER_OK(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING))
            *slot = event;
        context_leave();
    }
    if (!*slot || !capture_forbid(stream))
        return false;
    bool recorded = DRIVER_OK(cuEventRecord, event, stream);
    capture_permit();
    return recorded;
}

void milestone_place(_Atomic(struct milestones *) *milestones, CUstream stream) {
    struct context *context = context_of_stream(stream);
    if (!context || context->type == CONTEXT_UNKNOWN)
        return;
    struct milestones *all = *milestones ? *milestones : (*milestones = make(context));
    if (!all || all->context != context || all->context_age != context->age)
        return;
    size_t index = all->placed % RING_LENGTH;
    all->placed_ns[index] = clock_ns();
    CUstreamCaptureMode mode = capture_relax();
    if (record(all, &all->events[index], stream))
        all->placed++;
    capture_restore(mode);
}

int64_t milestones_stuck_since(const struct milestones *milestones, int64_t patience_ns) {
    if (!milestones || milestones->passed >= milestones->placed)
        return 0;
    /* In this order, so that a look at new work is never set against an earlier movement. */
    int64_t seen_ns = milestones->seen_unfinished_ns, moved_ns = milestones->moved_ns;
    return seen_ns - moved_ns >= patience_ns ? moved_ns : 0;
}
