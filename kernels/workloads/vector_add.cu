// The sum of two vectors, through the typed memory helpers.
// compares: yes
// expect kernels name~add launches=1 gpu_ns>0
// expect calls name=cudaMalloc count=4
// expect calls name=cudaFree count=4
// expect calls name=cudaGetLastError count=1
// expect calls name=cudaDeviceSynchronize count=1
// expect copies direction=device-to-host bytes=4000012 count=1
// expect devices index=0 peak_bytes=16000048
// expect none findings
#include "compare.cuh"

__global__ void add(const float *a, const float *b, float *sum, uint64_t count) {
    for (uint64_t i = cudatrace_thread_index(); i < count; i += cudatrace_thread_count())
        sum[i] = a[i] + b[i];
}

int main() {
    const size_t count = 1000003;
    std::vector<float> host = scrambled<float>(count, 1000), expected = host, actual(count);
    for (float &value : expected)
        value += 0.3F;

    float *a = cudatrace_alloc_upload(float, host.data(), count);
    float *b = cudatrace_alloc_fill(float, count, 0.3F);
    float *sum = cudatrace_alloc(float, count);
    float *copy = cudatrace_alloc(float, count);
    add<<<cudatrace_grid_size(count), CUDATRACE_BLOCK_SIZE>>>(a, b, sum, count);
    CUDATRACE_CHECK_LAST_SYNC("adding");
    cudatrace_copy(copy, sum, count);
    cudatrace_download(actual.data(), copy, count);
    for (float *block : {a, b, sum, copy})
        cudatrace_free(block);
    if (cudatrace_tracer_present()) {
        require(cudatrace_live_bytes(CUDATRACE_ALL_DEVICES) == 0, "no device memory is left");
        require(cudatrace_all_live_bytes() == 0 && cudatrace_live_objects() == 0, "nor any other");
        require(cudatrace_peak_bytes(0) == 4 * count * sizeof(float), "four vectors were the peak");
        require(cudatrace_report_now(), "a report can be written at any time");
    }

    comparison compare;
    compare.values("sums", actual.data(), expected);
    return compare.exit_status();
}
