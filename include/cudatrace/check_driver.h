/* Checks of driver calls. */
#ifndef CUDATRACE_CHECK_DRIVER_H
#define CUDATRACE_CHECK_DRIVER_H

#include "failure.h"

#include <cuda.h>

#define CUDATRACE_CHECK_DRIVER(...) \
    cudatrace_detail_check_driver((__VA_ARGS__), CUDATRACE_DETAIL_HERE(#__VA_ARGS__))

CUDATRACE_DETAIL_FUNCTION const char *cudatrace_driver_status_name(CUresult status) {
    const char *name = NULL;
    /* The toolkit's stub library refuses every call, this one too. */
    if (status == CUDA_ERROR_STUB_LIBRARY)
        return "CUDA_ERROR_STUB_LIBRARY";
    return cuGetErrorName(status, &name) == CUDA_SUCCESS ? name : CUDATRACE_DETAIL_UNKNOWN_STATUS;
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_check_driver(CUresult status,
                                                             struct cudatrace_detail_site site) {
    /* The second is the driver's form of cudaErrorCudartUnloading. */
    if (status == CUDA_SUCCESS || status == CUDA_ERROR_DEINITIALIZED)
        return true;
    if (!CUDATRACE_DETAIL_CHECKING)
        return false;
    const char *description = NULL;
    (void)cuGetErrorString(status, &description);
    return cudatrace_detail_fail("driver", (int)status, cudatrace_driver_status_name(status),
                                 description, site);
}

#endif
