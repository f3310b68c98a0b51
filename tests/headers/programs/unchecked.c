#define CUDATRACE_NO_CHECKS
/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): unknown statuses are tested */
#include "cases.h"

#include <cudatrace/check_cublas.h>
#include <cudatrace/check_curand.h>
#include <cudatrace/check_cusolver.h>
#include <cudatrace/check_driver.h>
#include <cudatrace/check_nvrtc.h>
#include <cudatrace/cudatrace.h>

static int calls;

static int counted(int status) {
    calls++;
    return status;
}

CASE(each_call_is_still_made_once) {
    for (int status = 0; status < 2; status++) {
        calls = 0;
        int held = CUDATRACE_CHECK((cudaError_t)counted(status));
        held += CUDATRACE_CHECK_DRIVER((CUresult)counted(status));
        held += CUDATRACE_CHECK_CUBLAS((cublasStatus_t)counted(status));
        held += CUDATRACE_CHECK_CUSOLVER((cusolverStatus_t)counted(status));
        held += CUDATRACE_CHECK_CURAND((curandStatus_t)counted(status));
        held += CUDATRACE_CHECK_NVRTC((nvrtcResult)counted(status));
        assert(calls == 6 && held == (status ? 0 : 6));
    }
}

CASE(the_last_error_is_still_cleared) {
    cudaSetDevice(-1);
    assert(!CUDATRACE_CHECK_LAST("quiet") && cudaPeekAtLastError() == cudaSuccess);
    cudaSetDevice(-1);
    assert(!CUDATRACE_CHECK_LAST_SYNC("quiet") && cudaPeekAtLastError() == cudaSuccess);
}

CASE(helpers_still_refuse) {
    assert(!cudatrace_alloc(double, (SIZE_MAX / 8) + 2));
    assert(!cudatrace_set_device(-1));
    assert(cudatrace_compute_major(CUDATRACE_MAX_DEVICES) == -1);
}
/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */
