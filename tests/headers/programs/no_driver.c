/* With the real runtime, kept from finding a driver. */
#include "cases.h"

#include <cudatrace/cudatrace.h>

#define NO_DRIVER "cudaErrorInsufficientDriver"

CASE(asking_is_no_failure) {
    char text[200] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    assert(!cudatrace_cuda_available() && cudatrace_device_count() == 0);
    assert(cudatrace_print_devices(out));
    fclose(out);
    assert(strstr(text, "No CUDA device: CUDA driver version is insufficient") == text);
}

CASE(doing_nothing_is_no_failure) {
    int *none = cudatrace_alloc(int, 0);
    assert(!none && cudatrace_copy(none, none, 0) && cudatrace_free(none));
    assert(!cudatrace_supports_float16(-1));
    CUDATRACE_RANGE_SCOPE("nobody listens");
}

CASE(device_helpers_fail_once) {
    assert(cudatrace_get_device() == -1);
    FAILED_WITH(NO_DRIVER, "");
    assert(!cudatrace_set_device(0));
    FAILED_WITH(NO_DRIVER, "");
    assert(!cudatrace_synchronize());
    FAILED_WITH(NO_DRIVER, "");
    assert(!cudatrace_reset_device());
    FAILED_WITH(NO_DRIVER, "");
    struct cudatrace_memory_info memory = cudatrace_get_memory_info();
    FAILED_WITH(NO_DRIVER, "");
    assert(memory.free_bytes == 0 && memory.used_bytes == 0 && memory.total_bytes == 0);
    assert(!CUDATRACE_CHECK_LAST_SYNC("waiting"));
    FAILED_WITH(NO_DRIVER, "waiting");
    CUDATRACE_DEVICE_SCOPE(0);
    FAILED_WITH(NO_DRIVER, "");
}

CASE(attributes_fail_once) {
    assert(cudatrace_sm_architecture(0) == -1);
    FAILED_WITH(NO_DRIVER, "");
    assert(cudatrace_resident_threads(0) == -1);
    FAILED_WITH(NO_DRIVER, "");
    assert(!cudatrace_supports_tensor_cores(0));
    FAILED_WITH(NO_DRIVER, "");
}

CASE(nothing_is_created) {
    int host[2] = {1, 2};
    struct cudatrace_timer timer;
    assert(!cudatrace_alloc_upload(int, host, 2));
    FAILED_WITH(NO_DRIVER, "");
    assert(!cudatrace_alloc_fill(int, 2, 7));
    FAILED_WITH(NO_DRIVER, "");
    assert(!cudatrace_timer_create(&timer));
    FAILED_WITH(NO_DRIVER, "");
    assert(cudatrace_timer_destroy(&timer));
}
