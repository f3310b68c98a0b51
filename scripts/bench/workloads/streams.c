#include "streams.h"

#include "check.h"
#include "kernels.h"

enum { MOST_STREAMS = 64, LAUNCHES_PER_WAIT = 100 };

static cudaStream_t streams[MOST_STREAMS];
static long streams_made;

static void make_streams(long count) {
    while (streams_made < count && streams_made < MOST_STREAMS)
        check(cudaStreamCreateWithFlags(&streams[streams_made++], cudaStreamNonBlocking));
}

static void wait_for_streams(void) {
    for (long i = 0; i < streams_made; i++)
        check(cudaStreamSynchronize(streams[i]));
}

void launch_on_two_streams(long count) {
    static float *values[2];
    make_streams(2);
    for (int i = 0; i < 2; i++)
        if (!values[i])
            check(cudaMalloc((void **)&values[i], SCALED_FLOATS * sizeof(float)));
    for (long i = 1; i <= count; i++) {
        launch_scale(streams[i % 2], values[i % 2]);
        if (i % LAUNCHES_PER_WAIT == 0 || i == count)
            wait_for_streams();
    }
}

void launch_on_many_streams(long count) {
    make_streams(MOST_STREAMS);
    for (long i = 0; i < count; i++)
        launch_empty(streams[i % MOST_STREAMS]);
    wait_for_streams();
}

void launch_on_new_streams(long count) {
    while (count--) {
        cudaStream_t stream;
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        launch_empty(stream);
        check(cudaStreamSynchronize(stream));
        check(cudaStreamDestroy(stream));
    }
}

void launch_after_events(long count) {
    static cudaEvent_t event;
    make_streams(2);
    if (!event)
        check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    for (long i = 0; i < count; i++) {
        launch_empty(streams[i % 2]);
        check(cudaEventRecord(event, streams[i % 2]));
        check(cudaStreamWaitEvent(streams[1 - i % 2], event, 0));
    }
    wait_for_streams();
}

void prepare_first_launches(long stream_count) {
    make_streams(stream_count);
    check(load_1_ms());
}

void launch_long_kernels(long count) {
    for (long i = 0; i < count * streams_made; i++)
        launch_1_ms(streams[i % streams_made]);
    check(cudaDeviceSynchronize());
}
