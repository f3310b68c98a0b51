#include "decoders/decoders.h"
#include "failures/diagnosis.h"
#include "gpu/kernels.h"
#include "observers/nvtx_ranges.h"
#include "observers/work.h"

static struct submission describe(CUfunction kernel, const CUlaunchConfig *shape) {
    uint64_t blocks = (uint64_t)shape->gridDimX * shape->gridDimY * shape->gridDimZ;
    uint64_t threads = (uint64_t)shape->blockDimX * shape->blockDimY * shape->blockDimZ;
    return (struct submission){
        .key = {kernel_name(kernel), WORK_KERNEL, size_class_of(blocks * threads)},
        .stream = shape->hStream,
        .kernel = kernel,
    };
}

CUresult on_launch_ex(const CUlaunchConfig *shape, CUfunction kernel, void **parameters,
                      void **extra) {
    struct call *call = current_call();
    if (!shape || !call->recorded)
        return call_forward(call);
    struct submission launch = describe(kernel, shape);
    range_set_kernel(call, launch.key.subject);
    CUresult status = submit(call, &launch);
    if (UNLIKELY(status != CUDA_SUCCESS))
        diagnosis_keep_operands(
            call, status,
            (struct operands){OPERANDS_LAUNCH,
                              .launch = {launch.key.subject,
                                         {shape->gridDimX, shape->gridDimY, shape->gridDimZ},
                                         {shape->blockDimX, shape->blockDimY, shape->blockDimZ},
                                         shape->sharedMemBytes}});
    return status;
}

CUresult on_launch(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   CUstream stream, void **parameters, void **extra) {
    CUlaunchConfig shape = {grid_x,  grid_y,       grid_z, block_x, block_y,
                            block_z, shared_bytes, stream, NULL,    0};
    return on_launch_ex(&shape, kernel, parameters, extra);
}

CUresult on_launch_cooperative(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                               unsigned block_x, unsigned block_y, unsigned block_z,
                               unsigned shared_bytes, CUstream stream, void **parameters) {
    return on_launch(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                     stream, parameters, NULL);
}

CUresult on_launch_multi_device(CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    for (unsigned i = 0; status == CUDA_SUCCESS && i < count; i++) {
        struct submission launch =
            describe(launches[i].function, &(CUlaunchConfig){.hStream = launches[i].hStream});
        count_untimed(call, &launch);
    }
    return status;
}
