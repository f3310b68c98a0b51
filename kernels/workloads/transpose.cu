// A tiled transpose in pitched memory, whose result goes home through an array.
// compares: yes
// expect kernels name~transpose launches=1
// expect calls name=cudaMallocPitch count=2
// expect calls name=cudaMemset2D count=1
// expect calls name=cudaFreeArray count=1
// expect copies direction=host-to-device bytes=620400 count=1
// expect copies direction=device-to-device bytes=620400 count=1
// expect copies direction=device-to-host bytes=620400 count=1
#include "compare.cuh"

constexpr unsigned tile = 32, tile_rows = 8;

// Strides are in elements.
__global__ void transpose(const float *from, size_t from_stride, float *to, size_t to_stride,
                          unsigned rows, unsigned columns) {
    __shared__ float staged[tile][tile + 1]; // the odd width spreads a column over all banks
    unsigned left = blockIdx.x * tile, top = blockIdx.y * tile, x = threadIdx.x;
    for (unsigned y = threadIdx.y; y < cudatrace::min(tile, rows - top); y += tile_rows)
        if (left + x < columns)
            staged[y][x] = from[(top + y) * from_stride + left + x];
    __syncthreads();
    for (unsigned y = threadIdx.y; y < CUDATRACE_MIN(tile, columns - left); y += tile_rows)
        if (top + x < rows)
            to[(left + y) * to_stride + top + x] = staged[x][y];
}

int main() {
    const unsigned rows = 300, columns = 517;
    const size_t from_width = columns * sizeof(float), to_width = rows * sizeof(float);
    std::vector<float> host = scrambled<float>(size_t(rows) * columns, 1U << 20);
    std::vector<float> expected(host.size()), actual(host.size());
    for (size_t i = 0; i < host.size(); i++)
        expected[i % columns * rows + i / columns] = host[i];

    float *from, *to;
    size_t from_pitch, to_pitch;
    CUDATRACE_CHECK(cudaMallocPitch(&from, &from_pitch, from_width, rows));
    CUDATRACE_CHECK(cudaMallocPitch(&to, &to_pitch, to_width, columns));
    CUDATRACE_CHECK(cudaMemset2D(to, to_pitch, 0xff, to_width, columns));
    CUDATRACE_CHECK(cudaMemcpy2D(from, from_pitch, host.data(), from_width, from_width, rows,
                                 cudaMemcpyHostToDevice));
    dim3 grid(cudatrace_grid_size_for(columns, tile), cudatrace_grid_size_for(rows, tile));
    transpose<<<grid, dim3(tile, tile_rows)>>>(from, from_pitch / sizeof(float), to,
                                               to_pitch / sizeof(float), rows, columns);
    CUDATRACE_CHECK_LAST("transposing");

    cudaArray_t array;
    cudaChannelFormatDesc texel = cudaCreateChannelDesc<float>();
    CUDATRACE_CHECK(cudaMallocArray(&array, &texel, rows, columns));
    CUDATRACE_CHECK(cudaMemcpy2DToArray(array, 0, 0, to, to_pitch, to_width, columns,
                                        cudaMemcpyDeviceToDevice));
    cudaMemcpy3DParms home = {};
    home.srcArray = array;
    home.dstPtr = make_cudaPitchedPtr(actual.data(), to_width, rows, columns);
    home.extent = make_cudaExtent(rows, columns, 1);
    home.kind = cudaMemcpyDeviceToHost;
    CUDATRACE_CHECK(cudaMemcpy3D(&home));
    CUDATRACE_CHECK(cudaFreeArray(array));
    cudatrace_free(from);
    cudatrace_free(to);

    comparison compare;
    compare.values("transposed", actual.data(), expected);
    return compare.exit_status();
}
