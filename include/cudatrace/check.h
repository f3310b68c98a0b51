/* Checks of runtime calls. Each makes its call once, and gives true if the call succeeded. */
#ifndef CUDATRACE_CHECK_H
#define CUDATRACE_CHECK_H

#include "failure.h"

#include <cuda_runtime_api.h>

#define CUDATRACE_CHECK(...) \
    cudatrace_detail_check((__VA_ARGS__), CUDATRACE_DETAIL_HERE(#__VA_ARGS__))

/* Takes and clears the thread's last error, which is how a <<<>>> launch fails. */
#define CUDATRACE_CHECK_LAST(message)                        \
    cudatrace_detail_check_with(cudaGetLastError(), message, \
                                CUDATRACE_DETAIL_HERE("cudaGetLastError()"))

/* The same after waiting for the device, so that it also sees a kernel's own fault. */
#define CUDATRACE_CHECK_LAST_SYNC(message) \
    cudatrace_detail_check_last_sync(message, CUDATRACE_DETAIL_HERE("cudaGetLastError()"))

#define CUDATRACE_REQUIRE_CUDA(major, minor)                                     \
    CUDATRACE_DETAIL_ASSERT(CUDART_VERSION >= ((major) * 1000) + ((minor) * 10), \
                            "this file needs CUDA " #major "." #minor " or later")

CUDATRACE_DETAIL_FUNCTION const char *cudatrace_runtime_status_name(cudaError_t status) {
    const char *name = cudaGetErrorName(status);
    /* For a code that it does not know, the runtime gives a sentence. */
    return name && name[0] == 'c' ? name : CUDATRACE_DETAIL_UNKNOWN_STATUS;
}

/* A NULL message asks for the runtime's own description. */
CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_check_with(cudaError_t status, const char *message,
                                                           struct cudatrace_detail_site site) {
    /* Destructors and exit handlers that run after the runtime's own get the second. */
    if (status == cudaSuccess || status == cudaErrorCudartUnloading)
        return true;
    return CUDATRACE_DETAIL_CHECKING &&
           cudatrace_detail_fail("runtime", (int)status, cudatrace_runtime_status_name(status),
                                 message ? message : cudaGetErrorString(status), site);
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_check(cudaError_t status,
                                                      struct cudatrace_detail_site site) {
    return cudatrace_detail_check_with(status, NULL, site);
}

/* For a call with outputs, which a benign failure leaves unwritten. */
CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_answered(cudaError_t status,
                                                         struct cudatrace_detail_site site) {
    return cudatrace_detail_check(status, site) && status == cudaSuccess;
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_check_last_sync(const char *message,
                                                                struct cudatrace_detail_site site) {
    cudaError_t waited = cudaDeviceSynchronize();
    cudaError_t last = cudaGetLastError();
    if (waited == cudaSuccess)
        return cudatrace_detail_check_with(last, message, site);
    site.expression = "cudaDeviceSynchronize()";
    return cudatrace_detail_check_with(waited, message, site);
}

#endif
