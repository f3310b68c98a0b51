#include "failures/outcome.h"

#include "failures/diagnosis.h"
#include "failures/probes.h"
#include "gpu/driver.h"
#include "gpu/kernels.h"
#include "stack/modules.h"
#include "streams/suspects.h"

/* The runtime uses the driver's numbers for all the codes here. */

static PER_PROCESS _Atomic(const struct context *) primary_at_exit;

/* A runtime's own exit handler releases the primary contexts that the program left open. */
static bool runtime_has_shut_down(void) {
    bool has_runtime = false;
    for (unsigned id = 1; id <= module_count; id++)
        has_runtime |= module_by_id(id)->holds_runtime;
    return has_runtime && primary_at_exit && !context_is_alive(primary_at_exit);
}

/* Once the runtime has shut down it answers "unloading", and the driver misses its context. */
static bool status_is_too_late(const struct function *function, int status) {
    bool context_gone =
        status == CUDA_ERROR_INVALID_CONTEXT || status == CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return (status == CUDA_ERROR_DEINITIALIZED && !function_is_librarys(function)) ||
           (context_gone && function->api == API_DRIVER && runtime_has_shut_down());
}

static bool status_is_sticky(const struct function *function, int status) {
    return !function_is_librarys(function) && driver_status_is_sticky(status);
}

static bool is_failure(const struct function *function, int status) {
    return status != 0 && !status_is_pending(function, status) &&
           function->family != FAMILY_LAST_ERROR && !status_is_too_late(function, status);
}

COLD bool release_counts(const struct call *call, int status) {
    return status == 0 || status_is_too_late(call->function, status) ||
           status_is_sticky(call->function, status);
}

static struct failure *failure_of(const struct call *outermost, const struct function *function,
                                  int status, const struct stack *stack, const char *message) {
    /* A probe has no message. */
    return failure_at((struct failure_key){stack, function_symbol(function), status, !message},
                      status_name(function->api, status), message ? message : "",
                      call_time(outermost));
}

/* Most callers give only the calling frame as `stack`, since a probe can recur very often. */
static struct failure *record_probe(const struct call *outermost, const struct function *function,
                                    int status, const struct stack *stack) {
    struct failure *probe = failure_of(outermost, function, status, stack, NULL);
    if (probe)
        ADD(probe->count, 1);
    return probe;
}

static const char *drivers_message(const struct failure_state *own, const struct call *call) {
    return call->thread->log[0] ? call->thread->log : own->inner_message;
}

static struct outcome record_error(struct failure_state *own, const struct call *call, int status) {
    struct failure *failure =
        failure_of(call, call->function, status, call_stack(call), drivers_message(own, call));
    if (!failure)
        return (struct outcome){.status_to_mark = status};
    int64_t earlier = ADD(failure->count, 1);
    int cuda_status = function_is_librarys(call->function) ? own->inner_status : status;
    bool is_first = earlier == LOAD(failure->retries_succeeded);
    if (is_first)
        STORE(failure->time_ns, call_time(call));
    /* Diagnose again at a span's first failure here: an earlier one may have had another cause. */
    if (is_first || (earlier > 0 && span_share_of(&failure->count_in_span, earlier + 1) == 1))
        diagnose(own, failure, cuda_status);
    if (cuda_status == CUDA_ERROR_OUT_OF_MEMORY) {
        retries_note_refusal(own, failure);
        shortage_note_request(failure, &own->operands);
    }
    return (struct outcome){status, .new_error = earlier == 0 ? failure : NULL};
}

static bool is_healthy(const struct context *context) {
    int64_t free_bytes, total_bytes;
    return context_memory(context, &free_bytes, &total_bytes) == CUDA_SUCCESS;
}

static struct fault_clues clues_of_now(void) {
    return (struct fault_clues){is_healthy, kernels_unloads};
}

/* `function` is the one that returned the status. It may have been called inside `call`. */
static struct outcome record_fault(const struct failure_state *own, const struct call *call,
                                   const struct function *function, int status) {
    struct fault *fault = fault_repeated_by(status, clues_of_now());
    bool is_new = !fault;
    if (is_new) {
        const char *message = drivers_message(own, call);
        fault = fault_add(
            &(struct sighting){
                .code = status,
                .name = status_name(function->api, status),
                .message = message[0] ? intern_text(message) : NULL,
                .call = function_symbol(call->function),
                .stack = call_stack(call),
                .device = context_device(context_current()),
                .time_ns = call_time(call),
            },
            clues_of_now());
    }
    if (fault && (is_new || call->function->family != FAMILY_LAST_ERROR))
        ADD(fault->count, 1);
    return (struct outcome){is_new ? status : 0, .new_fault = is_new ? fault : NULL};
}

void outcome_check_context(const struct context *context) {
    if (session.exiting && context->type == CONTEXT_PRIMARY)
        primary_at_exit = context;
    CUresult status = context_measure_use(context, true);
    if (driver_status_is_sticky(status) && !fault_repeated_by(status, clues_of_now()))
        fault_add(&(struct sighting){.code = status,
                                     .name = status_name(API_DRIVER, status),
                                     .device = context_device(context),
                                     .time_ns = clock_ns() - session.start_ns},
                  clues_of_now());
}

static void inner_failure_was_handled(struct failure_state *own, const struct call *call) {
    if (own->inner_status != 0)
        record_probe(call, own->inner_function, own->inner_status, call_caller(call));
    own->inner_status = 0;
}

static bool met_fault(const struct failure_state *own) {
    return own->inner_status != 0 && status_is_sticky(own->inner_function, own->inner_status);
}

void outcome_note_inner(struct failure_state *own, const struct call *call, int status) {
    char *log = call->thread->log;
    if (call->function->api == API_DRIVER) {
        memcpy(own->inner_message, log, strlen(log) + 1);
        log[0] = '\0';
    }
    if (!call->recorded || !is_failure(call->function, status) ||
        call->function->family == FAMILY_LOOKUP || met_fault(own))
        return;
    /* A repeated status is the same failure, returned by the next layer up. */
    if (status != own->inner_status)
        inner_failure_was_handled(own, call);
    own->inner_function = call->function;
    own->inner_status = status;
}

struct outcome outcome_record(struct failure_state *own, const struct call *call, int status) {
    if (status_is_sticky(call->function, status))
        return record_fault(own, call, call->function, status);
    if (met_fault(own))
        return record_fault(own, call, own->inner_function, own->inner_status);
    if (!is_failure(call->function, status)) {
        inner_failure_was_handled(own, call);
    } else if (is_probe(call, status)) {
        record_probe(call, call->function, status, call_caller(call));
    } else {
        const struct stack *stack = call_detail_stack(call);
        stack = stack ? stack : call_caller(call);
        if (!may_be_handled(call->function, status, stack))
            return record_error(own, call, status);
        const struct failure *probe = record_probe(call, call->function, status, stack);
        if (probe)
            probe_await_outcome(probe, call);
    }
    return (struct outcome){0};
}
