// One batch of copies puts the chunks of a vector in reverse order, and a kernel adds their index.
// compares: yes
// expect kernels name~add_chunk_index launches=1
// expect calls name=cudaMemcpyBatchAsync count=1
// expect memsets bytes=8192 count=1
// expect copies direction=host-to-device bytes=8192
#include "compare.cuh"

constexpr size_t chunk = CUDATRACE_BLOCK_SIZE, chunk_count = 8;

__global__ void add_chunk_index(int *values) {
    values[cudatrace_thread_index()] += blockIdx.x;
}

static void upload_reversed(int *device, const int *host, cudaStream_t stream) {
#if CUDART_VERSION >= 13000
    void *to[chunk_count];
    const void *from[chunk_count];
    size_t bytes[chunk_count], first = 0;
    for (size_t i = 0; i < chunk_count; i++) {
        to[i] = device + i * chunk;
        from[i] = host + (chunk_count - 1 - i) * chunk;
        bytes[i] = chunk * sizeof *host;
    }
    cudaMemcpyAttributes how = {};
    how.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    CUDATRACE_CHECK(cudaMemcpyBatchAsync(to, from, bytes, chunk_count, &how, &first, 1, stream));
#endif
}

int main() {
    skip_unless(CUDART_VERSION >= 13000, "this form of the batch copy needs CUDA 13");
    std::vector<int> host = scrambled<int>(chunk * chunk_count, 1000), expected;
    for (size_t i = 0; i < host.size(); i++)
        expected.push_back(host[(chunk_count - 1 - i / chunk) * chunk + i % chunk] + i / chunk);

    cudaStream_t stream;
    CUDATRACE_CHECK(cudaStreamCreate(&stream));
    int *values = cudatrace_alloc(int, host.size());
    CUDATRACE_CHECK(cudaMemsetAsync(values, 0xff, host.size() * sizeof *values, stream));
    upload_reversed(values, host.data(), stream);
    add_chunk_index<<<chunk_count, chunk, 0, stream>>>(values);
    CUDATRACE_CHECK_LAST_SYNC("adding the index");

    comparison compare;
    compare.on_device("the gathered chunks", values, expected);
    cudatrace_free(values);
    CUDATRACE_CHECK(cudaStreamDestroy(stream));
    return compare.exit_status();
}
