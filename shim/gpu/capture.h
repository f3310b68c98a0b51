/* Keeps the shim's own stream work out of the program's graph captures. */
#pragma once

#include "base/common.h"
#include "gpu/cuda_api.h"

/* Bracket the program's call that begins a capture. */
void capture_beginning(void);
void capture_begun(bool succeeded);
void capture_ended(void);

extern atomic_int captures_under_way;
bool stream_is_capturing(CUstream stream);

/* Whether work on the stream becomes a graph node. Free while no capture is under way. */
static inline bool capture_takes(CUstream stream) {
    return UNLIKELY(LOAD(captures_under_way) != 0) && stream_is_capturing(stream);
}

/* True if the shim may put work on the stream. No capture begins until capture_permit(). */
bool capture_forbid(CUstream stream);
/* The same, soon after capture_forbid(). It asks the driver only while a capture is under way. */
bool capture_forbid_again(CUstream stream);
void capture_permit(void);

/* Querying even an unrelated event ruins another thread's global capture, unless this thread
 * is in relaxed mode. Pass the result of the first to the second. */
CUstreamCaptureMode capture_relax(void);
void capture_restore(CUstreamCaptureMode mode);
