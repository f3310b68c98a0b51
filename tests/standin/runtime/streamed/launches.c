#include "../entry.h"

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    CUfunction kernel;
    TRY(kernel_of(function, &kernel));
    FORWARD(cuLaunchKernel, kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
            (unsigned)shared_bytes, stream, arguments, NULL);
}

cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block,
                                        void **arguments, size_t shared_bytes,
                                        cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    CUfunction kernel;
    TRY(kernel_of(function, &kernel));
    FORWARD(cuLaunchCooperativeKernel, kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
            (unsigned)shared_bytes, stream, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *shape, const void *function,
                                void **arguments) {
    ENTER(NEED_CONTEXT);
    VALID(shape);
    CUfunction kernel;
    TRY(kernel_of(function, &kernel));
    dim3 grid = shape->gridDim, block = shape->blockDim;
    CUlaunchConfig same = {grid.x,
                           grid.y,
                           grid.z,
                           block.x,
                           block.y,
                           block.z,
                           (unsigned)shape->dynamicSmemBytes,
                           shape->stream,
                           (CUlaunchAttribute *)shape->attrs,
                           shape->numAttrs};
    FORWARD(cuLaunchKernelEx, &same, kernel, arguments, NULL);
}
