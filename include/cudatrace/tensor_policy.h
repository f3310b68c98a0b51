/* Whether the person who runs the program allows tensor cores. Needs no CUDA header. */
#ifndef CUDATRACE_TENSOR_POLICY_H
#define CUDATRACE_TENSOR_POLICY_H

#include "common.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif
/* 0: not read yet, 1: no, 2: yes. */
CUDATRACE_DETAIL_SHARED("default", int cudatrace_detail_use_policy);
CUDATRACE_DETAIL_SHARED("default", int cudatrace_detail_conversion_policy);
#ifdef __cplusplus
}
#endif

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_policy(int *cache, const char *variable,
                                                       bool by_default) {
    int known = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (known)
        return known == 2;
    const char *text = getenv(variable);
    bool is_set = text && *text;
    bool is_valid = is_set && (strcmp(text, "0") == 0 || strcmp(text, "1") == 0);
    bool allowed = is_valid ? *text == '1' : by_default;
    bool is_first = __atomic_exchange_n(cache, allowed ? 2 : 1, __ATOMIC_RELAXED) == 0;
    if (is_first && is_set && !is_valid)
        (void)fprintf(stderr, "cudatrace: %s must be 0 or 1; using %d\n", variable,
                      (int)by_default);
    return allowed;
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_tensor_cores_allowed(void) {
    return cudatrace_detail_policy(&cudatrace_detail_use_policy, "CUDATRACE_ALLOW_TENSOR_CORES",
                                   true);
}

/* May float data be rounded to a narrower type, so that tensor cores can work on it? */
CUDATRACE_DETAIL_FUNCTION bool cudatrace_tensor_conversion_allowed(void) {
    return cudatrace_tensor_cores_allowed() &&
           cudatrace_detail_policy(&cudatrace_detail_conversion_policy,
                                   "CUDATRACE_ALLOW_TENSOR_CONVERSION", false);
}

#endif
