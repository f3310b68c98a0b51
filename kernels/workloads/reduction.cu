// The sum of each row of a matrix, with a warp or more to a row, timed by events.
// compares: yes
// expect kernels name~sum_rows launches=4 gpu_ns>0
// expect calls name=cudaEventCreate count=2
// expect calls name=cudaEventElapsedTime count=4
// expect calls name=cudaEventDestroy count=2
// expect calls name=cudaMemset count=4
#include "compare.cuh"

__global__ void sum_rows(const int *matrix, int *sums, unsigned rows, unsigned columns) {
    unsigned row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows)
        return;
    int sum = 0;
    CUDATRACE_NO_UNROLL
    for (unsigned column = threadIdx.x; column < columns; column += blockDim.x)
        sum += matrix[size_t(row) * columns + column];
    CUDATRACE_UNROLL
    for (unsigned distance = CUDATRACE_WARP_SIZE / 2; distance > 0; distance /= 2)
        sum += __shfl_down_sync(~0U, sum, distance);
    if (threadIdx.x % CUDATRACE_WARP_SIZE == 0)
        atomicAdd(&sums[row], sum);
}

int main() {
    const unsigned rows = 301;
    comparison compare;
    cudatrace_timer timer;
    cudatrace_timer_create(&timer);
    for (unsigned columns : {1U, 65U, 256U, 5000U}) {
        CUDATRACE_RANGE_SCOPE("one width");
        std::vector<int> host = scrambled<int>(size_t(rows) * columns, 100), expected(rows);
        for (size_t i = 0; i < host.size(); i++)
            expected[i / columns] += host[i];

        int *matrix = cudatrace_alloc(int, host.size());
        int *sums = cudatrace_alloc(int, rows);
        cudatrace_upload(matrix, host.data(), host.size());
        cudatrace_memset(sums, 0, rows);
        unsigned rows_per_block = cudatrace_rows_per_block(columns, CUDATRACE_BLOCK_SIZE);
        dim3 block(CUDATRACE_BLOCK_SIZE / rows_per_block, rows_per_block);
        cudatrace_timer_start(&timer, nullptr);
        sum_rows<<<cudatrace_grid_size_for(rows, rows_per_block), block>>>(matrix, sums, rows,
                                                                           columns);
        CUDATRACE_CHECK_LAST("summing rows");
        cudatrace_timer_stop(&timer);
        require(cudatrace_timer_elapsed_ms(&timer) > 0, "a kernel takes time");
        compare.on_device("row sums", sums, expected);
        cudatrace_free(matrix);
        cudatrace_free(sums);
    }
    cudatrace_timer_destroy(&timer);
    return compare.exit_status();
}
