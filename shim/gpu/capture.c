#include "gpu/capture.h"

#include "gpu/driver.h"
#include "gpu/guard.h"

PER_PROCESS atomic_int captures_under_way;
static PER_PROCESS struct guard guard;

void capture_beginning(void) {
    captures_under_way++;
    guard_close(&guard);
}

void capture_begun(bool succeeded) {
    guard_open(&guard);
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

/* The query fails for the legacy stream while a blocking stream captures. */
static bool stay_unless_capturing(CUstream stream) {
    CUstreamCaptureStatus status;
    if (DRIVER_OK(cuStreamIsCapturing, stream, &status) && status == CU_STREAM_CAPTURE_STATUS_NONE)
        return true;
    guard_leave(&guard);
    return false;
}

bool capture_forbid(CUstream stream) {
    return guard_enter(&guard) && stay_unless_capturing(stream);
}

bool capture_forbid_again(CUstream stream) {
    return guard_enter(&guard) && (captures_under_way == 0 || stay_unless_capturing(stream));
}

void capture_permit(void) {
    guard_leave(&guard);
}

CUstreamCaptureMode capture_relax(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    return mode;
}

void capture_restore(CUstreamCaptureMode mode) {
    DRIVER_CALL(cuThreadExchangeStreamCaptureMode, &mode);
}
