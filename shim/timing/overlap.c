#include "timing/overlap.h"

#include "base/clock.h"
#include "base/environment.h"
#include "gpu/driver.h"
#include "streams/query.h"

#include <stdlib.h>
#include <sys/param.h>

/* With fewer queues than CUDA usually has, the very next stream may have to share one. */
enum { USUAL_QUEUES = 8, QUEUES_UNDER_MPS = 2, MOST_QUEUES = 32 };
static const int64_t RECENTLY = 100 * MILLISECOND;

static int queues_by(const char *variable, int usual) {
    const char *value = process_variable(variable);
    return value ? (int)MAX(MIN(strtol(value, NULL, 10), MOST_QUEUES), 1) : usual;
}

/* The driver reads the variables when it makes a context. */
void overlap_note_context(const struct context *context) {
    struct device *device = device_at(context_device(context));
    int under_mps = 0;
    if (!device)
        return;
    DRIVER_CALL(cuDeviceGetAttribute, &under_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, context->device);
    int count =
        queues_by("CUDA_DEVICE_MAX_CONNECTIONS", under_mps ? QUEUES_UNDER_MPS : USUAL_QUEUES);
    count = MIN(count, queues_by("CUDA_DEVICE_MAX_COPY_CONNECTIONS", count));
    if (device->queues.count == 0 || count < device->queues.count)
        device->queues.count = count;
}

/* Libraries and frameworks make pools of streams, and leave most of them unused. */
static bool will_be_used(const struct group *streams) {
    return !streams->attribution.library && !streams->attribution.framework;
}

void overlap_note_new_stream(const struct group *group) {
    group->device->queues.streams_made++;
    group->device->queues.streams_in_use += will_be_used(group);
}

/* A stream is counted for good: its work can outlast it. */
APART void overlap_note_first_work(const struct stream_history *history) {
    CUstream stream = history->key.stream;
    struct device *device = device_at(context_device(history->context));
    struct block known;
    if (!device || stream == CU_STREAM_LEGACY)
        return;
    if (!ledger_find(KIND_STREAM, (uintptr_t)stream, &known) || !will_be_used(known.group))
        device->queues.streams_in_use++;
    device->queues.newcomer_ns = clock_ns();
}

void overlap_note_dependent_launch(struct stream_history *history) {
    struct work *previous = LOAD(history->newest_work);
    STORE(history->has_dependent_launches, true);
    if (previous && !LOAD(previous->precedes_dependent_launch))
        STORE(previous->precedes_dependent_launch, true);
}

/* A kernel's first launch on such a stream shows what follows it. */
static bool may_break_dependent_launch(const struct stream_history *history,
                                       const struct submission *work, const struct tally *tally) {
    return work->type == WORK_KERNEL && LOAD(history->has_dependent_launches) &&
           (work->is_dependent || LOAD(tally->work->precedes_dependent_launch) ||
            LOAD(tally->calls) == 0);
}

enum hazard overlap_hazard(const struct context *context, const struct stream_history *history,
                           const struct submission *work, const struct tally *tally) {
    const struct device *device = device_at(context_device(context));
    const struct hardware_queues *queues = device ? &device->queues : NULL;
    /* The legacy stream needs one too. */
    if (!history || !queues || queues->count < USUAL_QUEUES ||
        queues->streams_in_use >= queues->count)
        return HAZARD_SHARED_QUEUES;
    if (may_break_dependent_launch(history, work, tally))
        return HAZARD_DEPENDENT_LAUNCH;
    /* A stream's first work is often the first of many streams'. */
    bool more_may_come =
        queues->streams_made >= queues->count && clock_ns() - queues->newcomer_ns < RECENTLY;
    bool is_first = !history->is_open && work->stream != CU_STREAM_LEGACY;
    return is_first || more_may_come ? HAZARD_NEW_STREAM : NO_HAZARD;
}

static bool take_turns(const struct stream_history *a, const struct stream_history *b) {
    return a && ((a->key.stream == CU_STREAM_LEGACY && b->is_blocking) ||
                 (b->key.stream == CU_STREAM_LEGACY && a->is_blocking));
}

static bool is_busy(struct stream_history *other, enum sequence sequence) {
    if (!history_has_unfinished(other, sequence))
        return false;
    /* Another thread's default stream cannot be asked apart from the rest. */
    if (other->key.stream == CU_STREAM_PER_THREAD)
        return sequence == LAUNCHES && clock_ns() - history_burst(other, 0)->time_ns < RECENTLY;
    return stream_query(other) == STREAM_IS_BUSY;
}

bool overlap_others_are_busy(const struct context *context, const struct stream_history *history,
                             const struct submission *work) {
    INTERN_EACH (struct stream_history, other, history_table)
        if (other != history && LOAD(other->context) == context && !take_turns(history, other) &&
            is_busy(other, work->type == WORK_COPY ? TRANSFERS : LAUNCHES))
            return true;
    return false;
}
