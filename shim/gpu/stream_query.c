#include "gpu/stream_query.h"

#include "base/clock.h"
#include "gpu/capture.h"
#include "gpu/contexts.h"
#include "gpu/driver.h"
#include "record/session.h"
#include "support/own_thread.h"

static PER_PROCESS atomic_int questions;

static CUresult ask(CUstream stream) {
    CUresult status = CUDA_ERROR_NOT_PERMITTED;
    CUstreamCaptureMode mode = capture_relax();
    if (capture_forbid(stream)) {
        status = DRIVER_CALL(cuStreamQuery, stream);
        capture_permit();
    }
    capture_restore(mode);
    return status;
}

static CUresult ask_if_harmless(const struct stream_history *history) {
    const struct context *context = history->context;
    if (session.exiting || captures_under_way || !context || context->suspensions > 0 ||
        !context_is_alive(context) ||
        history->context != context /* it has ended, and another has begun */ ||
        !context_enter(context))
        return CUDA_ERROR_NOT_PERMITTED;
    /* Another thread's default stream has no name here, but the legacy stream answers for it. */
    CUstream stream = history->key.stream;
    CUresult status = ask(stream == CU_STREAM_PER_THREAD ? CU_STREAM_LEGACY : stream);
    context_leave();
    return status;
}

enum stream_state stream_query(const struct stream_history *history) {
    questions = 1;
    CUresult status = ask_if_harmless(history);
    questions = 0;
    if (status == CUDA_SUCCESS)
        return STREAM_IS_IDLE;
    return status == CUDA_ERROR_NOT_READY ? STREAM_IS_BUSY : STREAM_IS_UNKNOWN;
}

/* Bounded: the question may be waiting for the driver's lock, behind a call that waits for us. */
void stream_query_await(void) {
    own_thread_await_zero(&questions, 20 * MICROSECOND);
}
