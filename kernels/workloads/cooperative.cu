// A prefix sum in one cooperative launch, with the whole grid waiting between steps.
// compares: yes
// expect kernels name~prefix_sum launches=1
// expect calls name=cudaLaunchCooperativeKernel count=1
// expect calls name=cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags count=1
#include "compare.cuh"

#include <cooperative_groups.h>
#include <numeric>

// The result is in `values` after an even number of steps, and otherwise in `spare`.
__global__ void prefix_sum(int *values, int *spare, uint64_t count) {
    for (int step = 0; step < cudatrace_ceil_log2(count); step++) {
        const int *from = step % 2 ? spare : values;
        int *to = step % 2 ? values : spare;
        uint64_t distance = uint64_t(1) << step;
        for (uint64_t i = cudatrace_thread_index(); i < count; i += cudatrace_thread_count())
            to[i] = from[i] + (i >= distance ? from[i - distance] : 0);
        cooperative_groups::this_grid().sync();
    }
}

int main() {
    skip_unless(cudatrace_supports_cooperative_launch(0), "the device has no cooperative launch");
    uint64_t count = 300001;
    std::vector<int> host = scrambled<int>(count, 100), expected(count);
    std::partial_sum(host.begin(), host.end(), expected.begin());
    int *values = cudatrace_alloc_upload(int, host.data(), count);
    int *spare = cudatrace_alloc(int, count);

    int blocks_each = 0;
    CUDATRACE_CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        &blocks_each, prefix_sum, CUDATRACE_BLOCK_SIZE, 0, cudaOccupancyDefault));
    unsigned grid = blocks_each * cudatrace_multiprocessor_count(0);
    require(int(grid * CUDATRACE_BLOCK_SIZE) <= cudatrace_resident_threads(0), "the grid fits");
    void *arguments[] = {&values, &spare, &count};
    CUDATRACE_CHECK(
        cudaLaunchCooperativeKernel((void *)prefix_sum, grid, CUDATRACE_BLOCK_SIZE, arguments));

    comparison compare;
    compare.on_device("prefix sums", cudatrace_ceil_log2(count) % 2 ? spare : values, expected);
    cudatrace_free(values);
    cudatrace_free(spare);
    return compare.exit_status();
}
