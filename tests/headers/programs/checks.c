/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): unknown statuses are tested */
#include "cases.h"

#include <cudatrace/check.h>
#include <cudatrace/check_driver.h>
#include <pthread.h>

CUDATRACE_REQUIRE_CUDA(12, 0);

static int calls;

static cudaError_t gives(cudaError_t status) {
    calls++;
    return status;
}

CASE(a_check_makes_its_call_once) {
    assert(CUDATRACE_CHECK(gives(cudaSuccess)) && calls == 1);
    assert(!CUDATRACE_CHECK(gives(cudaErrorInvalidValue)) && calls == 2);
    FAILED_WITH("cudaErrorInvalidValue", "invalid argument");
    assert(strcmp(last_failure.api, "runtime") == 0 && last_failure.status == 1);
    assert(strcmp(last_failure.expression, "gives(cudaErrorInvalidValue)") == 0);
}

CASE(a_runtime_that_is_unloading_is_benign) {
    assert(CUDATRACE_CHECK(cudaErrorCudartUnloading));
    assert(CUDATRACE_CHECK_DRIVER(CUDA_ERROR_DEINITIALIZED));
}

CASE(a_driver_check_names_the_status) {
    CUdevice device;
    assert(CUDATRACE_CHECK_DRIVER(cuInit(0)));
    assert(!CUDATRACE_CHECK_DRIVER(cuDeviceGet(&device, -1)));
    FAILED_WITH("CUDA_ERROR_INVALID_DEVICE", "");
    assert(strcmp(last_failure.api, "driver") == 0 && last_failure.status == 101);
    assert(strcmp(cudatrace_driver_status_name(CUDA_SUCCESS), "CUDA_SUCCESS") == 0);
}

CASE(an_unknown_status_is_called_so) {
    enum { UNASSIGNED = 997 };
    assert(!CUDATRACE_CHECK((cudaError_t)UNASSIGNED));
    FAILED_WITH("unknown status", "");
    assert(!CUDATRACE_CHECK_DRIVER((CUresult)UNASSIGNED));
    FAILED_WITH("unknown status", "");
    assert(last_failure.status == UNASSIGNED);
}

CASE(the_last_error_is_taken_and_cleared) {
    assert(CUDATRACE_CHECK_LAST("nothing yet"));
    cudaSetDevice(-1);
    assert(!CUDATRACE_CHECK_LAST("100% of %s"));
    FAILED_WITH("cudaErrorInvalidDevice", "100% of %s");
    assert(CUDATRACE_CHECK_LAST("cleared"));
    cudaSetDevice(-1);
    assert(!CUDATRACE_CHECK_LAST(NULL));
    FAILED_WITH("cudaErrorInvalidDevice", "invalid device");
}

CASE(waiting_does_not_lose_an_earlier_error) {
    cudaSetDevice(-1);
    assert(!CUDATRACE_CHECK_LAST_SYNC("earlier"));
    FAILED_WITH("cudaErrorInvalidDevice", "earlier");
    assert(CUDATRACE_CHECK_LAST_SYNC("cleared"));
}

CASE_WITH(only_waiting_sees_a_fault, "STANDIN_CALLS=cuCtxSynchronize=700") {
    assert(CUDATRACE_CHECK_LAST("too early"));
    assert(!CUDATRACE_CHECK_LAST_SYNC("relaxing"));
    FAILED_WITH("cudaErrorIllegalAddress", "relaxing");
    assert(strcmp(last_failure.expression, "cudaDeviceSynchronize()") == 0);
}

CASE(setting_a_handler_gives_the_previous_one) {
    assert(cudatrace_set_handler(cudatrace_report_and_continue) == note_failure);
    assert(!CUDATRACE_CHECK(cudaErrorInvalidValue));
    assert(cudatrace_set_handler(NULL) == cudatrace_report_and_continue);
    assert(cudatrace_set_handler(NULL) == cudatrace_report_and_abort);
}

static void *fail(void *unused) {
    CUDATRACE_CHECK(cudaErrorInvalidValue);
    return unused;
}

CASE(one_handler_serves_all_threads) {
    pthread_t thread;
    pthread_create(&thread, NULL, fail, NULL);
    pthread_join(thread, NULL);
    assert(failure_count == 1);
    failure_count = 0;
}
/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */
