/* Checks of cuRAND calls. */
#ifndef CUDATRACE_CHECK_CURAND_H
#define CUDATRACE_CHECK_CURAND_H

#include "failure.h"

#include <curand.h>

#define CUDATRACE_CHECK_CURAND(...) \
    cudatrace_detail_check_curand((__VA_ARGS__), CUDATRACE_DETAIL_HERE(#__VA_ARGS__))

CUDATRACE_DETAIL_FUNCTION const char *cudatrace_curand_status_name(curandStatus_t status) {
    switch (status) {
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_SUCCESS);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_VERSION_MISMATCH);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_NOT_INITIALIZED);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_ALLOCATION_FAILED);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_TYPE_ERROR);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_OUT_OF_RANGE);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_LENGTH_NOT_MULTIPLE);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_DOUBLE_PRECISION_REQUIRED);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_LAUNCH_FAILURE);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_PREEXISTING_FAILURE);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_INITIALIZATION_FAILED);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_ARCH_MISMATCH);
        CUDATRACE_DETAIL_NAME_CASE(CURAND_STATUS_INTERNAL_ERROR);
    default:
        return CUDATRACE_DETAIL_UNKNOWN_STATUS;
    }
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_check_curand(curandStatus_t status,
                                                             struct cudatrace_detail_site site) {
    return status == CURAND_STATUS_SUCCESS ||
           (CUDATRACE_DETAIL_CHECKING &&
            cudatrace_detail_fail("cuRAND", (int)status, cudatrace_curand_status_name(status), NULL,
                                  site));
}

#endif
