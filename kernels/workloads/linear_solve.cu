// cuSOLVER solves a system whose right-hand side the CPU made from a known solution.
// compares: yes
// link: -lcusolver
// others: yes
// gpu: cuSOLVER needs a real driver
// expect calls name=cusolverDnDgetrf count=1
// expect kernels launches>0
#include "compare.cuh"

#include <cudatrace/check_cusolver.h>

int main() {
    const int n = 64;
    std::vector<double> matrix = scrambled<double>(n * n, 10),
                        solution = scrambled<double>(n, 100, 2);
    std::vector<double> right(n);
    for (int i = 0; i < n; i++)
        matrix[i * n + i] += 10 * n; // a dominant diagonal keeps the system well conditioned
    for (int i = 0; i < n * n; i++)
        right[i % n] += matrix[i] * solution[i / n];

    double *a = cudatrace_alloc_upload(double, matrix.data(), matrix.size());
    double *b = cudatrace_alloc_upload(double, right.data(), right.size());
    int *pivots = cudatrace_alloc(int, n), *info = cudatrace_alloc_fill(int, 2, -99);
    cusolverDnHandle_t handle;
    int work_count = 0;
    CUDATRACE_CHECK_CUSOLVER(cusolverDnCreate(&handle));
    CUDATRACE_CHECK_CUSOLVER(cusolverDnDgetrf_bufferSize(handle, n, n, a, n, &work_count));
    double *work = cudatrace_alloc(double, work_count);
    CUDATRACE_CHECK_CUSOLVER(cusolverDnDgetrf(handle, n, n, a, n, work, pivots, &info[0]));
    CUDATRACE_CHECK_CUSOLVER(
        cusolverDnDgetrs(handle, CUBLAS_OP_N, n, 1, a, n, pivots, b, n, &info[1]));
    cudatrace_synchronize();

    comparison compare;
    compare.on_device("the solver's verdicts", info, std::vector<int>(2));
    compare.on_device("the solution", b, solution, 1e-9);
    puts(cudatrace_cusolver_status_name(cusolverDnDestroy(handle)));
    for (void *block : std::vector<void *>{a, b, pivots, info, work})
        cudatrace_free(block);
    return compare.exit_status();
}
