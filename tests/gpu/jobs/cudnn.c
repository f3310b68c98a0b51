#include "job.h"

#include <cudnn.h>

enum { SIDE = 16 };

int main(int argc, char **argv) {
    const float pixels[SIDE * SIDE] = {1, 2, 3}, weights[9] = {1, 1, 1, 1, 1, 1}, one = 1, zero = 0;
    void *input = on_device(pixels, sizeof pixels), *output = on_device(pixels, sizeof pixels);
    void *kernel = on_device(weights, sizeof weights), *workspace;
    const cudnnConvolutionFwdAlgo_t algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
    cudnnHandle_t handle, lost;
    cudnnTensorDescriptor_t image;
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
    size_t bytes;
    OK(cudnnCreate(&handle));
    if (LEAKS)
        OK(cudnnCreate(&lost)); // the leak
    OK(cudnnCreateTensorDescriptor(&image));
    OK(cudnnSetTensor4dDescriptor(image, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, SIDE, SIDE));
    OK(cudnnCreateFilterDescriptor(&filter));
    OK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 1, 3, 3));
    OK(cudnnCreateConvolutionDescriptor(&convolution));
    OK(cudnnSetConvolution2dDescriptor(convolution, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                       CUDNN_DATA_FLOAT));
    OK(cudnnGetConvolutionForwardWorkspaceSize(handle, image, filter, convolution, image, algorithm,
                                               &bytes));
    OK(cudaMalloc(&workspace, bytes));
    OK(cudnnConvolutionForward(handle, &one, image, input, filter, kernel, convolution, algorithm,
                               workspace, bytes, &zero, image, output));
    print_first(output);
    OK(cudnnDestroyConvolutionDescriptor(convolution));
    OK(cudnnDestroyFilterDescriptor(filter));
    OK(cudnnDestroyTensorDescriptor(image));
    OK(cudnnDestroy(handle));
    OK(cudaFree(workspace));
    OK(cudaFree(kernel));
    OK(cudaFree(output));
    OK(cudaFree(input));
}
