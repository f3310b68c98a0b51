/* Named ranges on a profiler's timeline. They nest, on each thread. */
#ifndef CUDATRACE_RANGE_H
#define CUDATRACE_RANGE_H

#include "common.h"

#include <nvtx3/nvToolsExt.h>

CUDATRACE_DETAIL_FUNCTION void cudatrace_range_push(const char *name) {
    (void)nvtxRangePushA(name ? name : "");
}

CUDATRACE_DETAIL_FUNCTION void cudatrace_range_pop(void) {
    (void)nvtxRangePop();
}

/* A range until the enclosing block ends, by whatever path. */
#define CUDATRACE_RANGE_SCOPE(name)                                                               \
    char CUDATRACE_DETAIL_UNIQUE __attribute__((cleanup(cudatrace_detail_leave_range), unused)) = \
        (cudatrace_range_push(name), '\0')

CUDATRACE_DETAIL_FUNCTION void cudatrace_detail_leave_range(const char *scope) {
    (void)scope;
    cudatrace_range_pop();
}

#endif
