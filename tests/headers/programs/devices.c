#include "cases.h"

#include <cudatrace/cudatrace.h>
#include <limits.h>

CASE(there_is_a_device) {
    assert(cudatrace_cuda_available() && cudatrace_device_count() > 0);
    assert(cudatrace_get_device() == 0 && cudatrace_set_device(0) && cudatrace_synchronize());
}

CASE_WITH(hidden_devices_are_no_failure, "CUDA_VISIBLE_DEVICES=-1") {
    assert(!cudatrace_cuda_available() && cudatrace_device_count() == 0);
    assert(!cudatrace_set_device(0));
    FAILED_WITH("cudaErrorNoDevice", "");
}

CASE_WITH(a_broken_driver_is_a_failure_only_when_counting, "STANDIN_CALLS=cuInit=803") {
    assert(!cudatrace_cuda_available());
    assert(cudatrace_device_count() == 0);
    FAILED_WITH("cudaErrorSystemDriverMismatch", "");
}

CASE_WITH(a_bad_device_gets_the_valid_range, "STANDIN_DEVICES=3") {
    assert(cudatrace_device_count() == 3 && cudatrace_set_device(2));
    assert(!cudatrace_set_device(3));
    FAILED_WITH("cudaErrorInvalidDevice", "device 3 requested; valid: 0 to 2");
    assert(!cudatrace_set_device(INT_MIN));
    FAILED_WITH("cudaErrorInvalidDevice", "device -2147483648 requested; valid: 0 to 2");
    assert(cudatrace_get_device() == 2);
}

CASE(the_device_after_the_last_is_refused) {
    assert(!cudatrace_set_device(cudatrace_device_count()));
    FAILED_WITH("cudaErrorInvalidDevice", "valid: 0 to ");
}

CASE(choosing_gives_a_device_and_does_not_switch) {
    struct cudaDeviceProp wanted;
    int last = cudatrace_device_count() - 1;
    memset(&wanted, 0, sizeof wanted);
    wanted.major = 5;
    cudatrace_set_device(last);
    int chosen = cudatrace_choose_device(&wanted);
    assert(chosen >= 0 && chosen <= last && cudatrace_get_device() == last);
    assert(cudatrace_choose_device(NULL) == -1);
    FAILED_WITH("cudaErrorInvalidValue", "");
}

CASE_WITH(memory_figures_are_right_above_4_gib, "STANDIN_MEMORY_MIB=20480") {
    struct cudatrace_memory_info before = cudatrace_get_memory_info();
    char *block = cudatrace_alloc(char, 6 * GIB);
    struct cudatrace_memory_info after = cudatrace_get_memory_info();
    assert(after.total_bytes == 20 * GIB && after.used_bytes - before.used_bytes == 6 * GIB);
    assert(after.free_bytes + after.used_bytes == after.total_bytes);
    cudatrace_free(block);
}

CASE(a_reset_frees_everything) {
    char *block = cudatrace_alloc(char, 100);
    assert(cudatrace_reset_device());
    assert(!cudatrace_memset(block, 0, 100));
    FAILED_WITH("cudaErrorInvalidValue", "");
}

static int device_inside(int device) {
    CUDATRACE_DEVICE_SCOPE(device);
    return cudatrace_get_device();
}

CASE_WITH(a_scope_restores_by_every_path, "STANDIN_DEVICES=4") {
    cudatrace_set_device(1);
    assert(device_inside(2) == 2 && cudatrace_get_device() == 1);
    for (int device = 0;; device++) {
        assert(cudatrace_get_device() == 1);
        CUDATRACE_DEVICE_SCOPE(3);
        CUDATRACE_DEVICE_SCOPE(device);
        assert(device_inside(0) == 0 && cudatrace_get_device() == device);
        if (device == 2)
            break;
    }
    {
        CUDATRACE_DEVICE_SCOPE(1);
        cudatrace_set_device(2);
        goto out;
    }
out:
    assert(cudatrace_get_device() == 1);
}

CASE(a_scope_on_a_bad_device_changes_nothing) {
    {
        CUDATRACE_DEVICE_SCOPE(-1);
        FAILED_WITH("cudaErrorInvalidDevice", "device -1 requested");
        assert(cudatrace_get_device() == 0);
    }
    assert(cudatrace_get_device() == 0);
}

CASE_WITH(all_devices_are_printed, "STANDIN_DEVICES=2") {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    assert(cudatrace_print_devices(out));
    fclose(out);
    assert(strstr(text, "Device 0: Simulated GPU 0\n") == text);
    assert(strstr(text, "Device 1: Simulated GPU 1\n"
                        "  compute capability       9.0\n"
                        "  multiprocessors          132\n"
                        "  clock rate               1980 MHz\n"
                        "  global memory            17179869184 bytes\n"
                        "  constant memory          65536 bytes\n"
                        "  shared memory per block  49152 bytes\n"
                        "  registers per block      65536\n"
                        "  warp size                32\n"
                        "  largest pitch            2147483647 bytes\n"
                        "  threads per block        1024\n"
                        "  largest block            1024 x 1024 x 64\n"
                        "  largest grid             2147483647 x 65535 x 65535\n"
                        "  texture alignment        512 bytes\n"
                        "  copies overlap kernels   yes\n"));
    free(text);
}

CASE(printing_to_a_full_disk_gives_false) {
    FILE *full = fopen("/dev/full", "w");
    assert(full);
    setvbuf(full, NULL, _IONBF, 0);
    assert(!cudatrace_print_devices(full));
    fclose(full);
}
