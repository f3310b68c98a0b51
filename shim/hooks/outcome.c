#include "hooks/outcome.h"

#include "hooks/probes.h"
#include "hooks/ranges.h"
#include "record/errors.h"

/* The runtime uses the driver's numbers for all the codes here. */

bool status_is_too_late(const struct function *function, int status) {
    bool context_gone =
        status == CUDA_ERROR_INVALID_CONTEXT || status == CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return function->api <= API_RUNTIME &&
           (status == CUDA_ERROR_DEINITIALIZED || (context_gone && session.exiting));
}

bool status_is_sticky(const struct function *function, int status) {
    static const int codes[] = {
        CUDA_ERROR_CONTAINED,
        CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_LAUNCH_TIMEOUT,
        CUDA_ERROR_ASSERT,
        CUDA_ERROR_HARDWARE_STACK_ERROR,
        CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_MISALIGNED_ADDRESS,
        CUDA_ERROR_INVALID_ADDRESS_SPACE,
        CUDA_ERROR_INVALID_PC,
        CUDA_ERROR_LAUNCH_FAILED,
        CUDA_ERROR_TENSOR_MEMORY_LEAK,
        CUDA_ERROR_MPS_CLIENT_TERMINATED,
        CUDA_ERROR_EXTERNAL_DEVICE,
    };
    for (size_t i = 0; i < LENGTH(codes) && function->api <= API_RUNTIME; i++)
        if (status == codes[i])
            return true;
    return false;
}

static bool is_failure(const struct function *function, int status) {
    bool not_ready = function->api <= API_RUNTIME && status == CUDA_ERROR_NOT_READY;
    return status != 0 && !not_ready && function->family != FAMILY_LAST_ERROR &&
           !status_is_too_late(function, status);
}

void outcome_keep_log(struct thread *thread) {
    memcpy(thread->inner_message, thread->log, strlen(thread->log) + 1);
    thread->log[0] = '\0';
}

static void record(const struct call *outermost, const struct function *function, int status,
                   const struct stack *stack, bool is_probe, const char *message) {
    failure_record((struct failure_key){stack, function_symbol(function), status, is_probe},
                   status_name(function->api, status), message, call_time(outermost));
}

/* A probe can recur on a getter's path, so it keeps only its caller. */
static void record_probe(const struct call *outermost, const struct function *function,
                         int status) {
    record(outermost, function, status, call_short_stack(outermost, 1), true, "");
}

static void inner_failure_was_handled(struct call *outermost) {
    if (outermost->inner_status != 0)
        record_probe(outermost, outermost->inner_failure, outermost->inner_status);
    outermost->inner_status = 0;
}

void outcome_record(struct call *call, int status) {
    struct call *outermost = call->outermost;
    bool failed = is_failure(call->function, status);
    if (call != outermost) {
        if (!failed || call->function->family == FAMILY_LOOKUP)
            return;
        /* The same failure comes up through each layer. */
        if (status != outermost->inner_status)
            inner_failure_was_handled(outermost);
        outermost->inner_failure = call->function;
        outermost->inner_status = status;
    } else if (!failed) {
        inner_failure_was_handled(call);
    } else if (is_probe(call, status)) {
        record_probe(call, call->function, status);
    } else {
        const struct thread *thread = call->thread;
        record(call, call->function, status, call_stack(call), false,
               thread->log[0] ? thread->log : thread->inner_message);
        range_mark_error(call, status);
    }
}
