#include "gpu/capture.h"

#include "base/clock.h"
#include "gpu/driver.h"
#include "gpu/stream_query.h"

#include <sched.h>

PER_PROCESS atomic_int captures_under_way;
static PER_PROCESS atomic_int beginning, forbidding;

void capture_beginning(void) {
    captures_under_way++;
    beginning++;
    stream_query_await();
    /* Bounded: the other thread's event may be waiting for room in a full queue. */
    int64_t deadline = clock_ns() + 10 * MILLISECOND;
    while (forbidding > 0 && clock_ns() < deadline)
        sched_yield();
}

void capture_begun(bool succeeded) {
    beginning--;
    captures_under_way -= !succeeded;
}

void capture_ended(void) {
    captures_under_way--;
}

APART bool stream_is_capturing(CUstream stream) {
    CUstreamCaptureStatus status;
    return DRIVER_OK(cuStreamIsCapturing, stream, &status) &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool capture_forbid(CUstream stream) {
    CUstreamCaptureStatus status;
    forbidding++;
    /* The query fails for the legacy stream while a blocking stream captures. */
    if (beginning == 0 && DRIVER_OK(cuStreamIsCapturing, stream, &status) &&
        status == CU_STREAM_CAPTURE_STATUS_NONE)
        return true;
    forbidding--;
    return false;
}

bool capture_forbid_again(CUstream stream) {
    forbidding++;
    if (captures_under_way == 0)
        return true;
    forbidding--;
    return capture_forbid(stream);
}

void capture_permit(void) {
    forbidding--;
}

CUstreamCaptureMode capture_relax(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    return mode;
}

void capture_restore(CUstreamCaptureMode mode) {
    DRIVER_CALL(cuThreadExchangeStreamCaptureMode, &mode);
}
