#include "decoders/decoders.h"
#include "gpu/kernels.h"

COLD static void say_refused(struct call *call, CUresult status, CUfunction kernel,
                             struct launch_shape shape) {
    shape.kernel = call->recorded ? kernel_name(kernel) : NULL;
    event_refused(call, status, &(struct operands){OPERANDS_LAUNCH, .launch = shape});
}

HOT APART CUresult on_launch(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, CUstream stream, void **parameters,
                             void **extra) {
    struct call *call = current_call();
    uint64_t threads = (uint64_t)grid_x * grid_y * grid_z * block_x * block_y * block_z;
    CUresult status = event_launch(
        call, &(struct submission){WORK_KERNEL, kernel, threads, call_stream(call, stream), 0});
    if (UNLIKELY(status != CUDA_SUCCESS))
        say_refused(call, status, kernel,
                    (struct launch_shape){
                        NULL, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes});
    return status;
}

HOT CUresult on_launch_ex(const CUlaunchConfig *shape, CUfunction kernel, void **parameters,
                          void **extra) {
    if (!shape)
        return call_forward(current_call());
    return on_launch(kernel, shape->gridDimX, shape->gridDimY, shape->gridDimZ, shape->blockDimX,
                     shape->blockDimY, shape->blockDimZ, shape->sharedMemBytes, shape->hStream,
                     parameters, extra);
}

CUresult on_launch_multi_device(CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    for (unsigned i = 0; status == CUDA_SUCCESS && i < count; i++)
        event_submitted_together(call,
                                 &(struct submission){WORK_KERNEL, launches[i].function, 0,
                                                      call_stream(call, launches[i].hStream), 0});
    return status;
}
