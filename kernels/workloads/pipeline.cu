// Three streams upload, square and download chunks of pinned memory, through pool blocks.
// compares: yes
// expect kernels name~square launches=12
// expect copies direction=host-to-device bytes=12582912 count=12
// expect copies direction=device-to-host bytes=12582912 count=12
// expect calls name=cudaStreamCreateWithFlags count=3
// expect calls name=cudaMallocAsync count=12
// expect calls name=cudaFreeAsync count=12
// expect calls name=cudaStreamWaitEvent count=2
// expect calls name=cudaEventQuery count>0
#include "compare.cuh"

__global__ void square(int *values, uint64_t count) {
    uint64_t i = cudatrace_thread_index();
    if (i < count)
        values[i] *= values[i];
}

constexpr size_t chunk = 1 << 18, chunk_count = 12;

static void enqueue(int *host, cudaStream_t stream) {
    cudatrace::range_scope range("one chunk");
    const size_t bytes = chunk * sizeof *host;
    int *device;
    CUDATRACE_CHECK(cudaMallocAsync(&device, bytes, stream));
    CUDATRACE_CHECK(cudaMemcpyAsync(device, host, bytes, cudaMemcpyDefault, stream));
    square<<<cudatrace_grid_size(chunk), CUDATRACE_BLOCK_SIZE, 0, stream>>>(device, chunk);
    CUDATRACE_CHECK_LAST("squaring");
    CUDATRACE_CHECK(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream));
    CUDATRACE_CHECK(cudaFreeAsync(device, stream));
}

int main() {
    skip_unless(attribute(cudaDevAttrMemoryPoolsSupported), "the device has no memory pools");
    std::vector<int> expected = scrambled<int>(chunk * chunk_count, 30000);
    int *host;
    CUDATRACE_CHECK(cudaMallocHost(&host, expected.size() * sizeof *host));
    for (size_t i = 0; i < expected.size(); i++) {
        host[i] = expected[i];
        expected[i] *= expected[i];
    }

    cudaStream_t streams[3];
    cudaEvent_t done;
    for (cudaStream_t &stream : streams)
        CUDATRACE_CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CUDATRACE_CHECK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
    for (size_t i = 0; i < chunk_count; i++)
        enqueue(host + i * chunk, streams[i % 3]);

    cudatrace_range_push("joining");
    for (cudaStream_t stream : {streams[1], streams[2]}) {
        CUDATRACE_CHECK(cudaEventRecord(done, stream));
        CUDATRACE_CHECK(cudaStreamWaitEvent(streams[0], done));
    }
    CUDATRACE_CHECK(cudaEventRecord(done, streams[0]));
    cudaError_t status = cudaErrorNotReady;
    while (status == cudaErrorNotReady)
        status = cudaEventQuery(done);
    CUDATRACE_CHECK(status);
    cudatrace_range_pop();

    comparison compare;
    compare.values("squares", host, expected);
    CUDATRACE_CHECK(cudaEventDestroy(done));
    for (cudaStream_t stream : streams)
        CUDATRACE_CHECK(cudaStreamDestroy(stream));
    CUDATRACE_CHECK(cudaFreeHost(host));
    return compare.exit_status();
}
