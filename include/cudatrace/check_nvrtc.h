/* Checks of NVRTC calls. */
#ifndef CUDATRACE_CHECK_NVRTC_H
#define CUDATRACE_CHECK_NVRTC_H

#include "failure.h"

#include <nvrtc.h>
#include <string.h>

#define CUDATRACE_CHECK_NVRTC(...) \
    cudatrace_detail_check_nvrtc((__VA_ARGS__), CUDATRACE_DETAIL_HERE(#__VA_ARGS__))

CUDATRACE_DETAIL_FUNCTION const char *cudatrace_nvrtc_status_name(nvrtcResult status) {
    /* NVRTC gains statuses with most releases, so the library names them. */
    const char *name = nvrtcGetErrorString(status);
    return name && !strchr(name, ' ') ? name : CUDATRACE_DETAIL_UNKNOWN_STATUS;
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_check_nvrtc(nvrtcResult status,
                                                            struct cudatrace_detail_site site) {
    return status == NVRTC_SUCCESS ||
           (CUDATRACE_DETAIL_CHECKING &&
            cudatrace_detail_fail("NVRTC", (int)status, cudatrace_nvrtc_status_name(status), NULL,
                                  site));
}

#endif
