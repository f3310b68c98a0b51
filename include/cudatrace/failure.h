/* What happens when a check fails. Needs no CUDA header. */
#ifndef CUDATRACE_FAILURE_H
#define CUDATRACE_FAILURE_H

#include "common.h"

#include <stdio.h>
#include <stdlib.h>

/* The strings last until the handler returns. */
struct cudatrace_failure {
    const char *api; /* "runtime", "driver", "cuBLAS", "cuSOLVER", "cuRAND" or "NVRTC" */
    const char *expression;
    int status;
    const char *status_name;
    const char *message; /* may be empty */
    const char *file;
    int line;
};

typedef void (*cudatrace_handler)(const struct cudatrace_failure *failure);

#ifdef __cplusplus
extern "C" {
#endif
/* NULL stands for the default. */
CUDATRACE_DETAIL_SHARED("default", cudatrace_handler cudatrace_detail_handler);
#ifdef __cplusplus
}
#endif

CUDATRACE_DETAIL_FUNCTION void cudatrace_report_and_continue(const struct cudatrace_failure *f) {
    /* One call, so that the lines of two threads do not mix. */
    (void)fprintf(stderr, "%s:%d: %s failed with %s (%d)%s%s\n", f->file, f->line, f->expression,
                  f->status_name, f->status, *f->message ? ": " : "", f->message);
}

CUDATRACE_DETAIL_FUNCTION void cudatrace_report_and_abort(const struct cudatrace_failure *f) {
    cudatrace_report_and_continue(f);
    (void)fflush(stdout); /* abort would lose what the program printed */
    (void)fflush(stderr);
    abort();
}

/* For all threads. Returns the previous handler; NULL restores the default, which aborts. */
CUDATRACE_DETAIL_FUNCTION cudatrace_handler cudatrace_set_handler(cudatrace_handler handler) {
    cudatrace_handler previous =
        __atomic_exchange_n(&cudatrace_detail_handler, handler, __ATOMIC_ACQ_REL);
    return previous ? previous : cudatrace_report_and_abort;
}

/* The user's call of a check or helper. */
struct cudatrace_detail_site {
    const char *expression, *file;
    int line;
};

/* Not a function: inlined to nothing, it would hide the user's line from some debug readers. */
#ifdef __cplusplus
#define CUDATRACE_DETAIL_SITE(...) (cudatrace_detail_site{__VA_ARGS__})
#else
#define CUDATRACE_DETAIL_SITE(...) ((struct cudatrace_detail_site){__VA_ARGS__})
#endif

#ifdef CUDATRACE_NO_CHECKS
#define CUDATRACE_DETAIL_CHECKING false
#define CUDATRACE_DETAIL_HERE(expression) CUDATRACE_DETAIL_SITE("", "", 0)
#else
#define CUDATRACE_DETAIL_CHECKING true
#define CUDATRACE_DETAIL_HERE(expression) CUDATRACE_DETAIL_SITE(expression, __FILE__, __LINE__)
#endif

/* Returns false, if the handler returns. The handler may throw or jump: clean up first. */
CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_fail(const char *api, int status, const char *name,
                                                     const char *message,
                                                     struct cudatrace_detail_site site) {
    if (CUDATRACE_DETAIL_CHECKING) {
        struct cudatrace_failure failure = {
            api, site.expression, status, name, message ? message : "", site.file, site.line};
        cudatrace_handler handler = __atomic_load_n(&cudatrace_detail_handler, __ATOMIC_ACQUIRE);
        (handler ? handler : cudatrace_report_and_abort)(&failure);
    }
    return false;
}

#define CUDATRACE_DETAIL_UNKNOWN_STATUS "unknown status"
#define CUDATRACE_DETAIL_NAME_CASE(status) \
    case status:                           \
        return #status

#endif
