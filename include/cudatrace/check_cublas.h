/* Checks of cuBLAS calls. */
#ifndef CUDATRACE_CHECK_CUBLAS_H
#define CUDATRACE_CHECK_CUBLAS_H

#include "failure.h"

#include <cublas_v2.h>

#define CUDATRACE_CHECK_CUBLAS(...) \
    cudatrace_detail_check_cublas((__VA_ARGS__), CUDATRACE_DETAIL_HERE(#__VA_ARGS__))

CUDATRACE_DETAIL_FUNCTION const char *cudatrace_cublas_status_name(cublasStatus_t status) {
    switch (status) {
        CUDATRACE_DETAIL_NAME_CASE(CUBLAS_STATUS_SUCCESS);
        CUDATRACE_DETAIL_NAME_CASE(CUBLAS_STATUS_NOT_INITIALIZED);
        CUDATRACE_DETAIL_NAME_CASE(CUBLAS_STATUS_ALLOC_FAILED);
        CUDATRACE_DETAIL_NAME_CASE(CUBLAS_STATUS_INVALID_VALUE);
        CUDATRACE_DETAIL_NAME_CASE(CUBLAS_STATUS_ARCH_MISMATCH);
        CUDATRACE_DETAIL_NAME_CASE(CUBLAS_STATUS_MAPPING_ERROR);
        CUDATRACE_DETAIL_NAME_CASE(CUBLAS_STATUS_EXECUTION_FAILED);
        CUDATRACE_DETAIL_NAME_CASE(CUBLAS_STATUS_INTERNAL_ERROR);
        CUDATRACE_DETAIL_NAME_CASE(CUBLAS_STATUS_NOT_SUPPORTED);
        CUDATRACE_DETAIL_NAME_CASE(CUBLAS_STATUS_LICENSE_ERROR);
    default:
        return CUDATRACE_DETAIL_UNKNOWN_STATUS;
    }
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_check_cublas(cublasStatus_t status,
                                                             struct cudatrace_detail_site site) {
    return status == CUBLAS_STATUS_SUCCESS ||
           (CUDATRACE_DETAIL_CHECKING &&
            cudatrace_detail_fail("cuBLAS", (int)status, cudatrace_cublas_status_name(status), NULL,
                                  site));
}

#endif
