#include "job.h"

#include <cusparse.h>

int main(int argc, char **argv) {
    const int starts[] = {0, 2, 3}, columns[] = {0, 1, 1};
    const float values[] = {1, 2, 3}, input[] = {4, 5}, one = 1, zero = 0;
    void *blocks[] = {on_device(starts, sizeof starts), on_device(columns, sizeof columns),
                      on_device(values, sizeof values), on_device(input, sizeof input),
                      on_device(input, sizeof input),   NULL};
    const cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
    cusparseHandle_t handle, lost;
    cusparseSpMatDescr_t matrix;
    cusparseDnVecDescr_t x, y;
    size_t bytes;
    OK(cusparseCreate(&handle));
    if (LEAKS)
        OK(cusparseCreate(&lost)); // the leak
    OK(cusparseCreateCsr(&matrix, 2, 2, 3, blocks[0], blocks[1], blocks[2], CUSPARSE_INDEX_32I,
                         CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    OK(cusparseCreateDnVec(&x, 2, blocks[3], CUDA_R_32F));
    OK(cusparseCreateDnVec(&y, 2, blocks[4], CUDA_R_32F));
    OK(cusparseSpMV_bufferSize(handle, plain, &one, matrix, x, &zero, y, CUDA_R_32F,
                               CUSPARSE_SPMV_ALG_DEFAULT, &bytes));
    OK(cudaMalloc(&blocks[5], bytes));
    OK(cusparseSpMV(handle, plain, &one, matrix, x, &zero, y, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT,
                    blocks[5]));
    print_first(blocks[4]);
    OK(cusparseDestroyDnVec(x));
    OK(cusparseDestroyDnVec(y));
    OK(cusparseDestroySpMat(matrix));
    OK(cusparseDestroy(handle));
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        OK(cudaFree(blocks[i]));
}
