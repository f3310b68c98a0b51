#include "cases.h"

#include <cuda_runtime_api.h>

static int live_events;
static cudaStream_t recorded_on;

static cudaError_t counted(cudaError_t status, int change) {
    live_events += status == cudaSuccess ? change : 0;
    return status;
}

#define cudaEventCreate(event) counted(cudaEventCreate(event), 1)
#define cudaEventDestroy(event) counted(cudaEventDestroy(event), -1)
#define cudaEventRecord(event, stream) cudaEventRecord(event, recorded_on = (stream))
#include <cudatrace/memory.h>
#include <cudatrace/timer.h>

CASE(a_timer_reads_its_own_stream_again_and_again) {
    struct cudatrace_timer timer;
    cudaStream_t streams[2] = {NULL, NULL};
    const size_t bytes = 1 << 22;
    char *block = cudatrace_alloc(char, bytes);
    cudaStreamCreateWithFlags(&streams[1], cudaStreamNonBlocking);
    assert(cudatrace_timer_create(&timer));
    for (int round = 0; round < 4; round++) {
        cudaStream_t stream = streams[round % 2];
        assert(cudatrace_timer_start(&timer, stream) && recorded_on == stream);
        cudaMemsetAsync(block, 0, bytes, stream);
        recorded_on = cudaStreamPerThread;
        assert(cudatrace_timer_stop(&timer) && recorded_on == stream);
        float milliseconds = cudatrace_timer_elapsed_ms(&timer), by_cuda = -1;
        assert(cudaEventElapsedTime(&by_cuda, timer.start, timer.stop) == cudaSuccess);
        assert(milliseconds > 0 && milliseconds == by_cuda);
    }
    assert(cudatrace_timer_destroy(&timer) && cudatrace_timer_destroy(&timer) && live_events == 0);
}

CASE(steps_out_of_order_are_refused) {
    struct cudatrace_timer timer;
    cudatrace_timer_create(&timer);
    assert(!cudatrace_timer_stop(&timer));
    FAILED_WITH("cudaErrorIllegalState", "not started");
    assert(cudatrace_timer_elapsed_ms(&timer) == -1);
    FAILED_WITH("cudaErrorIllegalState", "not stopped");

    assert(cudatrace_timer_start(&timer, NULL) && cudatrace_timer_stop(&timer));
    assert(cudatrace_timer_elapsed_ms(&timer) >= 0 && cudatrace_timer_start(&timer, NULL));
    assert(cudatrace_timer_elapsed_ms(&timer) == -1);
    FAILED_WITH("cudaErrorIllegalState", "not stopped");

    cudatrace_timer_destroy(&timer);
    assert(!cudatrace_timer_start(&timer, NULL));
    FAILED_WITH("cudaErrorInvalidResourceHandle", "");
}

CASE_WITH(half_a_timer_is_destroyed, "STANDIN_CALLS=cuEventCreate=2@2") {
    struct cudatrace_timer timer;
    assert(!cudatrace_timer_create(&timer));
    FAILED_WITH("cudaErrorMemoryAllocation", "");
    assert(live_events == 0 && cudatrace_timer_destroy(&timer));
}
