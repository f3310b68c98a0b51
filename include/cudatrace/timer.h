/* GPU time between two points of a stream, from a pair of events. */
#ifndef CUDATRACE_TIMER_H
#define CUDATRACE_TIMER_H

#include "check.h"

struct cudatrace_timer {
    cudaEvent_t start, stop;
    cudaStream_t stream;
    bool is_started, is_stopped;
};

/* The timer belongs to the current device. These four give true on success. */
#define cudatrace_timer_create(timer)    \
    cudatrace_detail_timer_create(timer, \
                                  CUDATRACE_DETAIL_HERE("cudatrace_timer_create(" #timer ")"))
#define cudatrace_timer_start(timer, stream) \
    cudatrace_detail_timer_start(            \
        timer, stream, CUDATRACE_DETAIL_HERE("cudatrace_timer_start(" #timer ", " #stream ")"))
#define cudatrace_timer_stop(timer) \
    cudatrace_detail_timer_stop(timer, CUDATRACE_DETAIL_HERE("cudatrace_timer_stop(" #timer ")"))
#define cudatrace_timer_destroy(timer)    \
    cudatrace_detail_timer_destroy(timer, \
                                   CUDATRACE_DETAIL_HERE("cudatrace_timer_destroy(" #timer ")"))

/* Waits until the stream has reached the stop. Gives -1 after a failure. */
#define cudatrace_timer_elapsed_ms(timer) \
    cudatrace_detail_timer_elapsed_ms(    \
        timer, CUDATRACE_DETAIL_HERE("cudatrace_timer_elapsed_ms(" #timer ")"))

CUDATRACE_DETAIL_FUNCTION cudaError_t
cudatrace_detail_timer_release(struct cudatrace_timer *timer) {
    const struct cudatrace_timer empty = {NULL, NULL, NULL, false, false};
    cudaError_t first = timer->start ? cudaEventDestroy(timer->start) : cudaSuccess;
    cudaError_t second = timer->stop ? cudaEventDestroy(timer->stop) : cudaSuccess;
    *timer = empty;
    return first != cudaSuccess ? first : second;
}

CUDATRACE_DETAIL_CREATOR bool cudatrace_detail_timer_create(struct cudatrace_timer *timer,
                                                            struct cudatrace_detail_site site) {
    const struct cudatrace_timer empty = {NULL, NULL, NULL, false, false};
    cudaEvent_t event = NULL;
    *timer = empty;
    cudaError_t status = cudaEventCreate(&event);
    if (status == cudaSuccess) {
        timer->start = event;
        status = cudaEventCreate(&event);
    }
    if (status == cudaSuccess)
        timer->stop = event;
    else
        (void)cudatrace_detail_timer_release(timer);
    return cudatrace_detail_answered(status, site);
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_timer_start(struct cudatrace_timer *timer,
                                                            cudaStream_t stream,
                                                            struct cudatrace_detail_site site) {
    timer->stream = stream;
    timer->is_started = timer->is_stopped = false;
    timer->is_started = cudatrace_detail_check(cudaEventRecord(timer->start, stream), site);
    return timer->is_started;
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_timer_stop(struct cudatrace_timer *timer,
                                                           struct cudatrace_detail_site site) {
    if (!timer->is_started)
        return cudatrace_detail_check_with(cudaErrorIllegalState, "the timer was not started",
                                           site);
    timer->is_stopped = cudatrace_detail_check(cudaEventRecord(timer->stop, timer->stream), site);
    return timer->is_stopped;
}

CUDATRACE_DETAIL_FUNCTION float
cudatrace_detail_timer_elapsed_ms(const struct cudatrace_timer *timer,
                                  struct cudatrace_detail_site site) {
    /* After a restart, CUDA would answer with the earlier stop. */
    if (!timer->is_stopped) {
        (void)cudatrace_detail_check_with(cudaErrorIllegalState, "the timer was not stopped", site);
        return -1;
    }
    float milliseconds = 0;
    cudaError_t status = cudaEventSynchronize(timer->stop);
    if (status == cudaSuccess)
        status = cudaEventElapsedTime(&milliseconds, timer->start, timer->stop);
    return cudatrace_detail_answered(status, site) ? milliseconds : -1;
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_timer_destroy(struct cudatrace_timer *timer,
                                                              struct cudatrace_detail_site site) {
    return cudatrace_detail_check(cudatrace_detail_timer_release(timer), site);
}

#endif
