// A tiled matrix product and cuBLAS's, in three element types.
// compares: yes
// link: -lcublas
// others: yes
// gpu: cuBLAS needs a real driver
// expect kernels name~tiled_product launches=3
// expect calls name=cublasGemmEx count=3
#include "compare.cuh"

#include <cudatrace/cublas_types.cuh>

constexpr int size = 96, tile = 16;

// Column-major, as cuBLAS has it.
template <typename T> __global__ void tiled_product(const T *a, const T *b, T *product) {
    using Sum = typename cudatrace::cublas_type<T>::scale;
    __shared__ Sum a_tile[tile][tile], b_tile[tile][tile];
    unsigned x = threadIdx.x, y = threadIdx.y;
    unsigned row = blockIdx.x * tile + x, column = blockIdx.y * tile + y;
    Sum sum = 0;
    for (int start = 0; start < size; start += tile) {
        a_tile[y][x] = Sum(a[(start + y) * size + row]);
        b_tile[y][x] = Sum(b[column * size + start + x]);
        __syncthreads();
        CUDATRACE_UNROLL
        for (int k = 0; k < tile; k++)
            sum += a_tile[k][x] * b_tile[y][k];
        __syncthreads();
    }
    product[column * size + row] = T(sum);
}

template <typename T> static void multiply(cublasHandle_t handle, comparison &compare) {
    using type = cudatrace::cublas_type<T>;
    // No sum exceeds 96 * 3 * 3, so every type and math mode gives the exact product.
    std::vector<T> host_a = scrambled<T>(size * size, 4, 1),
                   host_b = scrambled<T>(size * size, 4, 2);
    std::vector<double> expected(size * size);
    for (int i = 0; i < size * size; i++)
        for (int k = 0; k < size; k++)
            expected[i] +=
                double(host_a[k * size + i % size]) * double(host_b[i / size * size + k]);

    T *a = cudatrace_alloc_upload(T, host_a.data(), host_a.size());
    T *b = cudatrace_alloc_upload(T, host_b.data(), host_b.size());
    T *product = cudatrace_alloc(T, expected.size());
    tiled_product<<<dim3(size / tile, size / tile), dim3(tile, tile)>>>(a, b, product);
    CUDATRACE_CHECK_LAST("multiplying");
    compare.on_device("the tiled product", product, expected);

    const typename type::scale one = 1, zero = 0;
    cudatrace_memset(product, 0, expected.size());
    CUDATRACE_CHECK_CUBLAS(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, size, size, size, &one, a,
                                        type::data_type, size, b, type::data_type, size, &zero,
                                        product, type::data_type, size, type::compute_type,
                                        CUBLAS_GEMM_DEFAULT));
    compare.on_device("cuBLAS's product", product, expected);
    for (T *block : {a, b, product})
        cudatrace_free(block);
}

int main() {
    skip_unless(cudatrace_supports_float16(0), "the device has no float16");
    cublasHandle_t handle;
    CUDATRACE_CHECK_CUBLAS(cublasCreate(&handle));
    CUDATRACE_CHECK_CUBLAS(cublasSetMathMode(handle, cudatrace::cublas_math_mode()));
    printf("tensor cores: present %d, allowed %d, with conversion %d\n",
           cudatrace_supports_tensor_cores(0), cudatrace_tensor_cores_allowed(),
           cudatrace_tensor_conversion_allowed());

    comparison compare;
    multiply<float>(handle, compare);
    multiply<double>(handle, compare);
    multiply<__half>(handle, compare);
    puts(cudatrace_cublas_status_name(cublasDestroy(handle)));
    return compare.exit_status();
}
