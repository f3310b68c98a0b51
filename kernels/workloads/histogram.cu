// A histogram of bytes, read with loads of every width, from registered into managed memory.
// compares: yes
// expect kernels name~histogram launches=5
// expect calls name=cudaHostRegister count=1
// expect calls name=cudaMallocManaged count=1
// expect calls name=cudaMemcpyToSymbol count=1
// expect calls name=cudaLaunchKernelExC count=5
#include "compare.cuh"

constexpr unsigned bin_count = 16;
__constant__ uint8_t bin_of[256];

template <typename Load>
__global__ void histogram(const Load *data, uint64_t loads, unsigned *bins) {
    __shared__ unsigned local[bin_count];
    if (threadIdx.x < bin_count)
        local[threadIdx.x] = 0;
    __syncthreads();
    for (uint64_t i = cudatrace_thread_index(); i < loads; i += cudatrace_thread_count()) {
        Load loaded = data[i];
        CUDATRACE_UNROLL
        for (unsigned byte = 0; byte < sizeof loaded; byte++)
            atomicAdd(&local[bin_of[reinterpret_cast<uint8_t *>(&loaded)[byte]]], 1);
    }
    __syncthreads();
    if (threadIdx.x < bin_count)
        atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

int main() {
    constexpr size_t most_bytes = 1 << 20;
    static_assert(sizeof(cudatrace::widest_load_t<most_bytes>) == 16, "");
    std::vector<uint8_t> host = scrambled<uint8_t>(most_bytes, 256);
    std::vector<uint8_t> table = scrambled<uint8_t>(256, bin_count, 2);

    unsigned *bins;
    CUDATRACE_CHECK(cudaMallocManaged(&bins, bin_count * sizeof *bins));
    CUDATRACE_CHECK(cudaMemcpyToSymbol(bin_of, table.data(), table.size()));
    CUDATRACE_CHECK(cudaHostRegister(host.data(), host.size(), cudaHostRegisterDefault));
    uint8_t *data = cudatrace_alloc_upload(uint8_t, host.data(), host.size());
    CUDATRACE_CHECK(cudaHostUnregister(host.data()));

    comparison compare;
    for (unsigned width : {1U, 2U, 4U, 8U, 16U}) {
        size_t bytes = most_bytes - width;
        require(cudatrace_widest_load(bytes) == width, "each round has its own width");
        std::vector<unsigned> expected(bin_count);
        for (size_t i = 0; i < bytes; i++)
            expected[table[host[i]]]++;
        cudatrace_memset(bins, 0, bin_count);
        cudaLaunchConfig_t config = {};
        config.gridDim = CUDATRACE_MAX(cudatrace_multiprocessor_count(0), 2);
        config.blockDim = CUDATRACE_BLOCK_SIZE;
        cudatrace::with_widest_load(bytes, [&](auto load) {
            using Load = decltype(load);
            CUDATRACE_CHECK(cudaLaunchKernelEx(&config, histogram<Load>,
                                               reinterpret_cast<const Load *>(data),
                                               bytes / sizeof load, bins));
        });
        cudatrace_synchronize();
        compare.values("bins", bins, expected);
    }
    cudatrace_free(data);
    cudatrace_free(bins);
    return compare.exit_status();
}
