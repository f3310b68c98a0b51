/* A failure is an error if the program received its status, or whoever did had to pass it on. */
#include "failures/probes.h"

#include "base/clock.h"
#include "failures/diagnosis.h"
#include "gpu/cuda_api.h"
#include "stack/modules.h"
#include "streams/history.h"

/* The runtime has the driver's numbers for all the codes here. */

static bool has_any(const char *text, const char *const *parts) {
    while (text && *parts && !strstr(text, *parts))
        parts++;
    return text && *parts;
}
#define HAS_ANY(text, ...) has_any(text, (const char *const[]){__VA_ARGS__, NULL})

/* It says that something is absent, or done already, and not that the request was wrong. */
static bool status_declines(const struct function *function, int status) {
    return HAS_ANY(status_name(function->api, status), "NOT_SUPPORTED", "NotSupported",
                   "NOT_PERMITTED", "NotPermitted", "NOT_FOUND", "NotFound", "ALREADY", "Already",
                   "ARCH_MISMATCH");
}

/* What the API documents as an answer, whoever asks. */
static bool is_normal_answer(const struct function *function, int status) {
    const char *symbol = function_symbol(function);
    if (function->api == API_CUSPARSE)
        return ends_with(symbol, "_zeroPivot") &&
               HAS_ANY(status_name(function->api, status), "ZERO_PIVOT");
    return status_declines(function, status) &&
           HAS_ANY(symbol, "cudnnBackendFinalize", "cublasLtMatmulAlgoCheck",
                   "cublasLtMatmulAlgoInit");
}

/* A runtime returns to its caller whatever the driver says, but for the questions of its own. */
static bool is_runtimes_question(const struct function *function, int status) {
    const char *symbol = function_symbol(function);
    switch (status) {
    case CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE:
        return true;
    case CUDA_ERROR_NOT_FOUND:
        return HAS_ANY(symbol, "cuModuleGet", "cuLibraryGet");
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_NOT_SUPPORTED:
        return HAS_ANY(symbol, "cuDeviceGetAttribute", "cuDeviceGetLuid", "cuCtxGet");
    default:
        return starts_with(symbol, "cuCtxGet") && function_is_trivial(function);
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

/* Whether the call did what its caller's caller asked for, so that nothing else would do. */
static bool must_be_passed_on(const struct function *function, int status) {
    const char *symbol = function_symbol(function);
    if (status_declines(function, status))
        return false;
    /* A framework finds a way to compute, or the headers that a kernel needs, by trying. */
    if (function_is_librarys(function))
        return function->family == FAMILY_LIBRARY && function->api != API_NVRTC &&
               !HAS_ANY(symbol, "Get", "Find", "Algo", "Size", "Estimate", "cudnnBackend");
    switch (function->family) {
    case FAMILY_COPY:
    case FAMILY_MEMSET:
    case FAMILY_LAUNCH:
    case FAMILY_SYNCHRONIZE:
    case FAMILY_FREE:
        return true;
    default:
        return status == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
               strcmp(symbol, "cudaSetDevice") == 0;
    }
}

static bool is_refused_update(const char *symbol, int status) {
    return status == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE && HAS_ANY(symbol, "GraphExecUpdate");
}

bool may_be_handled(const struct function *function, int status, const struct stack *stack) {
    if (is_refused_update(function_symbol(function), status))
        return true;
    struct attribution receiver = attribute(stack, NULL);
    /* retries.c finds the shortages that were got over. */
    if ((!receiver.library && !receiver.framework) ||
        (!function_is_librarys(function) && status == CUDA_ERROR_OUT_OF_MEMORY))
        return false;
    /* What matters on a library's own thread comes back as the status of one of its functions. */
    return (!receiver.framework && !receiver.reaches_program) ||
           !must_be_passed_on(function, status);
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
        if (function->family != FAMILY_GRAPH ||
            !HAS_ANY(function_symbol(function), "GraphInstantiate"))
            continue;
        THREAD_EACH (thread)
            count += thread->totals ? LOAD(thread->totals[place].count) : 0;
    }
    return count;
}

void probe_await_outcome(const struct failure *probe, const struct call *call) {
    struct attribution receiver = attribute(probe->key.stack, NULL);
    if (receiver.framework || (receiver.library && receiver.reaches_program)) {
        latest_ns = call_time(call);
        latest = probe;
    } else if (!receiver.library && !intern_find(&refused_updates, &probe, sizeof(void *))) {
        struct refused_update first = {probe, count_instantiations()};
        intern_add(&refused_updates, &first, sizeof(void *), sizeof first);
    }
}

/* The job went no further: it launched nothing, met no other error, and ended soon. */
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
