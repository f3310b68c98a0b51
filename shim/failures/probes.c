/* A failure is an error if its status reached the program, directly or through a framework. */
#include "failures/probes.h"

#include "base/clock.h"
#include "failures/diagnosis.h"
#include "gpu/cuda_api.h"
#include "stack/modules.h"
#include "streams/history.h"

/* The runtime uses the driver's numbers for all the codes here. */

/* Whether the status says that something is absent or already done, rather than wrong. */
static bool status_declines(const struct function *function, int status) {
    static const char *const words[] = {"NOT_SUPPORTED", "NotSupported", "NOT_PERMITTED",
                                        "NotPermitted",  "NOT_FOUND",    "NotFound",
                                        "ALREADY",       "Already",      "ARCH_MISMATCH"};
    const char *name = status_name(function->api, status);
    for (size_t i = 0; name && i < LENGTH(words); i++)
        if (strstr(name, words[i]))
            return true;
    return false;
}

/* Whether the API documents the status as an answer, so that it is no error for any caller. */
static bool is_normal_answer(const struct function *function, int status) {
    enum { CUSPARSE_ZERO_PIVOT = 9 };
    return (function->flags & FINDS_ZERO_PIVOT && status == CUSPARSE_ZERO_PIVOT) ||
           (function->flags & TESTS_SUPPORT && status_declines(function, status));
}

/* A runtime passes the driver's failures on to its caller, except those of its own queries. */
static bool is_runtimes_question(const struct function *function, int status) {
    switch (status) {
    case CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE:
        return true;
    case CUDA_ERROR_NOT_FOUND:
        return function->flags & FINDS_SYMBOL;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_NOT_SUPPORTED:
        return function->flags & READS_PROPERTY;
    default:
        return function->flags & READS_PROPERTY && function_is_trivial(function);
    }
}

bool is_probe(const struct call *call, int status) {
    const struct function *function = call->function;
    const struct module *caller = module_at(call_return_point()->address);
    enum origin origin = caller ? caller->provenance.origin : ORIGIN_PROGRAM;
    if (origin == ORIGIN_TOOL || is_normal_answer(function, status))
        return true;
    bool by_others = origin == ORIGIN_LIBRARY || origin == ORIGIN_FRAMEWORK;
    bool by_runtime =
        caller && caller->holds_runtime && !caller->runtime_watched && call_came_by_lookup();
    return (by_others && function->api == API_DRIVER && function_is_trivial(function)) ||
           ((by_others || by_runtime) && is_runtimes_question(function, status));
}

/* Whether a framework has no way round this failure, and so must tell the program of it. */
static bool must_be_passed_on(const struct function *function, int status) {
    if (status_declines(function, status))
        return false;
    /* A framework finds a way to compute, or the headers that a kernel needs, by trying. */
    if (function_is_librarys(function))
        return function->family == FAMILY_LIBRARY && function->api != API_NVRTC &&
               !(function->flags & (IS_QUERY | TESTS_SUPPORT));
    switch (function->family) {
    case FAMILY_COPY:
    case FAMILY_MEMSET:
    case FAMILY_LAUNCH:
    case FAMILY_SYNCHRONIZE:
    case FAMILY_FREE:
        return true;
    default:
        return status == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED || function->flags & SELECTS_DEVICE;
    }
}

/* Under a Python that cannot be read, any caller may be a package. */
static bool may_be_framework(const struct stack *stack, struct attribution receiver) {
    return receiver.framework || (stack && receiver.is_unknown);
}

bool may_be_handled(const struct function *function, int status, const struct stack *stack) {
    if (function->flags & UPDATES_GRAPH && status == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
        return true;
    struct attribution receiver = attribute(stack, NULL);
    bool by_framework = may_be_framework(stack, receiver);
    /* Running out of memory is an error until retries.c sees a retry succeed. */
    if ((!receiver.library && !by_framework) ||
        (!function_is_librarys(function) && status == CUDA_ERROR_OUT_OF_MEMORY))
        return false;
    /* A library reports a serious failure of its own thread later, through one of its functions. */
    return (!by_framework && !receiver.reaches_program) || !must_be_passed_on(function, status);
}

DETAIL_TABLE(refused_updates, "refused updates of graphs");

struct refused_update {
    const struct failure *probe;
    int64_t instantiations; /* when it was first refused */
};

static PER_PROCESS _Atomic(const struct failure *) latest;
static PER_PROCESS atomic_int_least64_t latest_ns;

static int64_t count_instantiations(void) {
    int64_t count = 0;
    const struct function *function;
    for (size_t place = 1; (function = function_of_total(place)); place++) {
        if (!(function->flags & INSTANTIATES_GRAPH))
            continue;
        THREAD_EACH (thread)
            count += thread->totals ? LOAD(thread->totals[place].count) : 0;
    }
    return count;
}

void probe_await_outcome(const struct failure *probe, const struct call *call) {
    struct attribution receiver = attribute(probe->key.stack, NULL);
    if (may_be_framework(probe->key.stack, receiver) ||
        (receiver.library && receiver.reaches_program)) {
        latest_ns = call_time(call);
        latest = probe;
    } else if (!receiver.library && !intern_find(&refused_updates, &probe, sizeof(void *))) {
        struct refused_update first = {probe, count_instantiations()};
        intern_add(&refused_updates, &first, sizeof(void *), sizeof first);
    }
}

/* Whether the job ended soon after that time, with no further launch or error. */
static bool nothing_followed(int64_t time_ns) {
    const int64_t longest_teardown_ns = 10 * SECOND;
    if (clock_ns() - session.start_ns - time_ns > longest_teardown_ns)
        return false;
    INTERN_EACH (const struct stream_history, history, history_table) {
        const struct burst *newest = history_burst(history, 0);
        if (newest && newest->time_ns - session.start_ns > time_ns)
            return false;
    }
    INTERN_EACH (const struct failure, error, error_table)
        if (error->time_ns > time_ns)
            return false;
    return true;
}

int64_t probe_unhandled_count(const struct failure *probe, bool job_has_failed) {
    const struct refused_update *update = intern_find(&refused_updates, &probe, sizeof(void *));
    if (update)
        return count_instantiations() > update->instantiations ? 0 : LOAD(probe->count);
    return job_has_failed && probe == latest && nothing_followed(latest_ns);
}
