#include "observers/overlap.h"

#include "base/clock.h"
#include "base/environment.h"
#include "gpu/capture.h"
#include "gpu/driver.h"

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
COLD static void note_first_work(CUstream stream) {
    struct device *device = device_at(context_device(context_of_stream(stream)));
    struct block known;
    if (!device)
        return;
    if (!ledger_find(KIND_STREAM, (uintptr_t)stream, &known) || !will_be_used(known.group))
        device->queues.streams_in_use++;
    device->queues.newcomer_ns = clock_ns();
}

bool overlap_note_work(struct stream_history *history, CUstream stream) {
    if (!history || stream == CU_STREAM_LEGACY || LOAD(history->has_had_work))
        return false;
    STORE(history->has_had_work, true);
    note_first_work(stream);
    return true;
}

/* A kernel's first launch on such a stream shows what follows it. */
static bool may_break_dependent_launch(const struct stream_history *history,
                                       const struct submission *work, const struct tally *tally) {
    return work->type == WORK_KERNEL && LOAD(history->has_dependent_launches) &&
           (work->is_dependent || LOAD(tally->precedes_dependent_launch) ||
            LOAD(tally->calls) == 0);
}

const char *overlap_hazard(const struct context *context, const struct stream_history *history,
                           const struct submission *work, const struct tally *tally,
                           bool is_first) {
    const struct device *device = device_at(context_device(context));
    const struct hardware_queues *queues = device ? &device->queues : NULL;
    /* The legacy stream needs one too. */
    if (!history || !queues || queues->count < USUAL_QUEUES ||
        queues->streams_in_use >= queues->count)
        return "shared-queues";
    if (may_break_dependent_launch(history, work, tally))
        return "dependent-launch";
    /* A stream's first work is often the first of many streams'. */
    bool more_may_come =
        queues->streams_made >= queues->count && clock_ns() - queues->newcomer_ns < RECENTLY;
    return is_first || more_may_come ? "new-stream" : NULL;
}

static bool is_blocking(CUstream stream) {
    unsigned flags;
    return DRIVER_OK(cuStreamGetFlags, stream, &flags) && !(flags & CU_STREAM_NON_BLOCKING);
}

/* The caller holds the other's lock, which keeps its stream from being destroyed. */
static bool runs_beside(struct stream_history *other, CUstream own) {
    CUstream stream = other->key.stream;
    uint64_t launched = other->launched;
    if (!capture_forbid(stream))
        return false;
    bool take_turns = own == CU_STREAM_LEGACY ? is_blocking(stream)
                                              : stream == CU_STREAM_LEGACY && is_blocking(own);
    CUresult status = take_turns ? CUDA_ERROR_NOT_PERMITTED : DRIVER_CALL(cuStreamQuery, stream);
    capture_permit();
    if (status == CUDA_SUCCESS) {
        advance_to(&other->finished, launched);
        STORE(other->may_be_copying, false);
    }
    return status == CUDA_ERROR_NOT_READY;
}

static bool is_busy(struct stream_history *other, const struct context *context,
                    const struct submission *work) {
    bool is_copy = work->type == WORK_COPY;
    if (LOAD(other->context) != context ||
        (is_copy ? !LOAD(other->may_be_copying) : history_finished(other) >= other->launched))
        return false;
    /* Another thread's default stream cannot be asked. */
    if (other->key.stream == CU_STREAM_PER_THREAD)
        return !is_copy && clock_ns() - history_burst(other, 0)->time_ns < RECENTLY;
    if (!lock_within(&other->lock, 0))
        return true;
    CUstreamCaptureMode mode = capture_relax();
    bool busy = LOAD(other->context) == context &&
                (other->key.stream != CU_STREAM_LEGACY || context_current() == context) &&
                runs_beside(other, work->stream);
    capture_restore(mode);
    lock_release(&other->lock);
    return busy;
}

bool overlap_others_are_busy(const struct context *context, const struct stream_history *history,
                             const struct submission *work) {
    INTERN_EACH (struct stream_history, other, history_table)
        if (other != history && is_busy(other, context, work))
            return true;
    return false;
}
