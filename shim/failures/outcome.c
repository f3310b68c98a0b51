#include "failures/outcome.h"

#include "base/clock.h"
#include "base/options.h"
#include "failures/diagnosis.h"
#include "failures/probes.h"
#include "failures/retries.h"
#include "gpu/driver.h"
#include "observers/nvtx_ranges.h"
#include "process/endings.h"
#include "record/errors.h"
#include "record/faults.h"

#include <stdlib.h>

/* The runtime uses the driver's numbers for all the codes here. */

bool status_is_too_late(const struct function *function, int status) {
    bool context_gone =
        status == CUDA_ERROR_INVALID_CONTEXT || status == CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return function->api <= API_RUNTIME &&
           (status == CUDA_ERROR_DEINITIALIZED || (context_gone && session.exiting));
}

bool status_is_sticky(const struct function *function, int status) {
    return function->api <= API_RUNTIME && driver_status_is_sticky(status);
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

static struct failure *failure_of(const struct call *outermost, const struct function *function,
                                  int status, const struct stack *stack, const char *message) {
    /* A probe has no message. */
    return failure_at((struct failure_key){stack, function_symbol(function), status, !message},
                      status_name(function->api, status), message ? message : "",
                      call_time(outermost));
}

/* A probe can recur on a getter's path, so it keeps only its caller. */
static void record_probe(const struct call *outermost, const struct function *function,
                         int status) {
    struct failure *probe = failure_of(outermost, function, status, call_caller(outermost), NULL);
    if (probe)
        ADD(probe->count, 1);
}

static const char *drivers_message(const struct thread *thread) {
    return thread->log[0] ? thread->log : thread->inner_message;
}

static void act_on_error(struct ending only) {
    if (options.on_error != ON_ERROR_CONTINUE && report_now(&only) == PUBLISHED_PROBLEMS &&
        options.on_error == ON_ERROR_ABORT)
        abort();
}

static void record_error(struct call *call, int status) {
    struct failure *failure =
        failure_of(call, call->function, status, call_stack(call), drivers_message(call->thread));
    range_mark_error(call, status);
    if (!failure)
        return;
    int64_t earlier = ADD(failure->count, 1);
    int cuda_status = call->function->api <= API_RUNTIME ? status : call->inner_status;
    if (earlier == LOAD(failure->retries_succeeded)) {
        STORE(failure->time_ns, call_time(call));
        diagnose(call, failure, cuda_status);
    }
    if (cuda_status == CUDA_ERROR_OUT_OF_MEMORY)
        retries_note_refusal(call, failure);
    if (earlier == 0)
        act_on_error((struct ending){.only_failure = failure});
}

/* `function` returned the status: the call itself, or one inside it. */
static void record_fault(struct call *call, const struct function *function, int status) {
    struct fault *fault = fault_with_code(status);
    bool is_new = !fault;
    if (is_new) {
        const char *message = drivers_message(call->thread);
        fault = fault_add(&(struct sighting){
            .code = status,
            .name = status_name(function->api, status),
            .message = message[0] ? intern_text(message) : NULL,
            .call = function_symbol(call->function),
            .stack = call_stack(call),
            .device = context_device(context_current()),
            .time_ns = call_time(call),
        });
        range_mark_error(call, status);
    }
    if (fault && (is_new || call->function->family != FAMILY_LAST_ERROR))
        ADD(fault->count, 1);
    if (fault && is_new)
        act_on_error((struct ending){.only_fault = fault});
}

void outcome_check_context(const struct context *context) {
    CUresult status = context_measure_use(context);
    if (driver_status_is_sticky(status) && !fault_with_code(status))
        fault_add(&(struct sighting){.code = status,
                                     .name = status_name(API_DRIVER, status),
                                     .device = context_device(context),
                                     .time_ns = clock_ns() - session.start_ns});
}

static void inner_failure_was_handled(struct call *outermost) {
    if (outermost->inner_status != 0)
        record_probe(outermost, outermost->inner_failure, outermost->inner_status);
    outermost->inner_status = 0;
}

static bool met_fault(const struct call *outermost) {
    return outermost->inner_status != 0 &&
           status_is_sticky(outermost->inner_failure, outermost->inner_status);
}

static void note_inner_failure(struct call *call, int status) {
    struct call *outermost = call->outermost;
    if (!is_failure(call->function, status) || call->function->family == FAMILY_LOOKUP ||
        met_fault(outermost))
        return;
    /* The same failure comes up through each layer. */
    if (status != outermost->inner_status)
        inner_failure_was_handled(outermost);
    outermost->inner_failure = call->function;
    outermost->inner_status = status;
}

void outcome_record(struct call *call, int status) {
    if (call != call->outermost)
        note_inner_failure(call, status);
    else if (status_is_sticky(call->function, status))
        record_fault(call, call->function, status);
    else if (met_fault(call))
        record_fault(call, call->inner_failure, call->inner_status);
    else if (!is_failure(call->function, status))
        inner_failure_was_handled(call);
    else if (is_probe(call, status))
        record_probe(call, call->function, status);
    else
        record_error(call, status);
}
