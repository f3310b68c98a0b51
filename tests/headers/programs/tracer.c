/* The cases whose names begin with `traced` run under the tracer. */
#include "cases.h"

#include <cudatrace/cudatrace.h>
#include <errno.h>
#include <pthread.h>

CASE(without_the_tracer_nothing_happens) {
    char *block = cudatrace_alloc(char, 100);
    assert(!cudatrace_tracer_present());
    cudatrace_pause();
    cudatrace_resume();
    assert(!cudatrace_keep(block) && !cudatrace_report_now());
    assert(cudatrace_live_bytes(0) == -1 && cudatrace_peak_bytes(CUDATRACE_ALL_DEVICES) == -1);
    assert(cudatrace_all_live_bytes() == -1 && cudatrace_live_objects() == -1);
    assert(!dlerror());
}

CASE(traced_before_any_cuda_call) {
    assert(cudatrace_tracer_present());
    assert(cudatrace_live_bytes(0) == 0 && cudatrace_peak_bytes(CUDATRACE_ALL_DEVICES) == 0);
    assert(cudatrace_all_live_bytes() == 0 && cudatrace_live_objects() == 0);
    assert(!cudatrace_keep(NULL) && !cudatrace_report_now());
}

CASE_WITH(traced_bytes_are_per_device_and_pass_4_gib, "STANDIN_DEVICES=2") {
    char *small = cudatrace_alloc(char, 1);
    cudatrace_set_device(1);
    char *large = cudatrace_alloc(char, 5 * GIB);
    assert(cudatrace_live_bytes(0) == 1 && cudatrace_live_bytes(1) == 5 * GIB);
    assert(cudatrace_live_bytes(CUDATRACE_ALL_DEVICES) == (5 * GIB) + 1);
    assert(cudatrace_live_bytes(2) == 0 && cudatrace_peak_bytes(-2) == 0);
    cudatrace_free(small);
    cudatrace_free(large);
    assert(cudatrace_live_bytes(CUDATRACE_ALL_DEVICES) == 0);
    assert(cudatrace_peak_bytes(0) == 1 && cudatrace_peak_bytes(1) == 5 * GIB);
}

CASE(traced_host_memory_and_handles_are_counted_apart) {
    void *pinned, *managed;
    struct cudatrace_timer timer;
    cudaMallocHost(&pinned, 70);
    cudaMallocManaged(&managed, 600, cudaMemAttachGlobal);
    cudatrace_timer_create(&timer);
    assert(cudatrace_live_bytes(CUDATRACE_ALL_DEVICES) == 0 && cudatrace_all_live_bytes() == 670);
    assert(cudatrace_live_objects() == 4);
    cudaFreeHost(pinned);
    cudatrace_free(managed);
    cudatrace_timer_destroy(&timer);
    assert(cudatrace_all_live_bytes() == 0 && cudatrace_live_objects() == 0);
}

CASE(traced_pauses_nest_and_a_spare_resume_is_ignored) {
    cudatrace_resume();
    cudatrace_pause();
    char *before_cuda_began = cudatrace_alloc(char, 1);
    cudatrace_pause();
    cudatrace_resume();
    char *still_paused = cudatrace_alloc(char, 20);
    cudatrace_resume();
    char *seen = cudatrace_alloc(char, 300);
    assert(cudatrace_live_bytes(0) == 300);
    assert(cudatrace_free(before_cuda_began) && cudatrace_free(still_paused));
    assert(cudatrace_live_bytes(0) == 300);
    cudatrace_pause();
    cudatrace_free(seen);
    assert(cudatrace_live_bytes(0) == 0);
}

static void *allocate(void *unused) {
    (void)unused;
    return cudatrace_alloc(char, 10);
}

CASE(traced_a_pause_holds_for_all_threads) {
    pthread_t thread;
    void *block = NULL;
    cudatrace_pause();
    pthread_create(&thread, NULL, allocate, NULL);
    pthread_join(thread, &block);
    cudatrace_resume();
    assert(block && cudatrace_synchronize() && cudatrace_live_objects() == 0);
}

CASE(traced_only_what_is_live_can_be_kept) {
    char *block = cudatrace_alloc(char, 100), *freed = cudatrace_alloc(char, 100);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudatrace_free(freed);
    assert(!cudatrace_keep(NULL) && !cudatrace_keep(freed) && !cudatrace_keep(block + 1));
    assert(cudatrace_keep(block) && cudatrace_keep(block) && cudatrace_keep(stream));
    assert(cudatrace_live_bytes(0) == 100);
}

CASE(traced_a_kept_block_can_still_be_freed) {
    char *block = cudatrace_alloc(char, 100);
    assert(cudatrace_keep(block) && cudatrace_free(block) && cudatrace_live_bytes(0) == 0);
}

CASE(traced_control_leaves_errno_and_the_last_error) {
    char *block = cudatrace_alloc(char, 100);
    cudatrace_pause();
    cudaSetDevice(-1);
    errno = EDOM;
    cudatrace_resume();
    assert(cudatrace_keep(block) && cudatrace_report_now() && cudatrace_live_objects() == 1);
    assert(errno == EDOM && cudaGetLastError() == cudaErrorInvalidDevice);
}
