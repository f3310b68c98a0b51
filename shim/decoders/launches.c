#include "decoders/decoders.h"
#include "gpu/kernels.h"

static void say_refused(CUfunction kernel, struct launch_shape shape, CUstream stream) {
    struct call *call = current_call();
    shape.kernel = call->recorded ? kernel_name(kernel) : NULL;
    event_refused(call, call->status,
                  &(struct operands){OPERANDS_LAUNCH, .launch = shape,
                                     .handles = {call_stream(call, stream), NULL, kernel}});
}

static struct submission work_of(const struct function *function, CUfunction kernel,
                                 struct launch_shape shape, CUstream stream, bool is_dependent) {
    uint64_t threads = (uint64_t)shape.grid[0] * shape.grid[1] * shape.grid[2] * shape.block[0] *
                       shape.block[1] * shape.block[2];
    return (struct submission){WORK_KERNEL, kernel, threads, function_stream(function, stream),
                               .is_dependent = is_dependent};
}

/* After a failure, `explain` gets the arguments again, so that a success need not keep them. */
ALWAYS_INLINE CUresult launch(CUfunction kernel, struct launch_shape shape, CUstream stream,
                              bool is_dependent, const void *explain) {
    struct call *call = current_call();
    struct submission work = work_of(call->function, kernel, shape, stream, is_dependent);
    CUresult status = event_launch(call, &work);
    return UNLIKELY(status != CUDA_SUCCESS) ? call_explain(call, status, explain) : CUDA_SUCCESS;
}

COLD static void explain_launch(CUfunction kernel, unsigned grid_x, unsigned grid_y,
                                unsigned grid_z, unsigned block_x, unsigned block_y,
                                unsigned block_z, unsigned shared_bytes, CUstream stream) {
    struct launch_shape shape = {
        NULL, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    say_refused(kernel, shape, stream);
}

HOT APART CUresult on_launch(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, CUstream stream, void **parameters,
                             void **extra) {
    struct launch_shape shape = {
        NULL, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    return launch(kernel, shape, stream, false, explain_launch);
}

static struct launch_shape shape_of(const CUlaunchConfig *config) {
    return (struct launch_shape){NULL,
                                 {config->gridDimX, config->gridDimY, config->gridDimZ},
                                 {config->blockDimX, config->blockDimY, config->blockDimZ},
                                 config->sharedMemBytes};
}

COLD static void explain_launch_ex(const CUlaunchConfig *config, CUfunction kernel) {
    say_refused(kernel, shape_of(config), config->hStream);
}

static bool may_start_early(const CUlaunchConfig *config) {
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            return config->attrs[i].value.programmaticStreamSerializationAllowed != 0;
    return false;
}

HOT CUresult on_launch_ex(const CUlaunchConfig *config, CUfunction kernel, void **parameters,
                          void **extra) {
    if (!config)
        return call_forward(current_call());
    return launch(kernel, shape_of(config), config->hStream, may_start_early(config),
                  explain_launch_ex);
}

/* Reads the arguments of either decoder above where they lie, and saves the call its frames. */
HOT int launch_begin_inner(const struct hook *hook, const struct arch_frame *frame,
                           struct inner_launch *note) {
    enum { KERNEL, GRID, BLOCK = GRID + 3, STREAM = BLOCK + 4 };
    const struct function *function = LOAD(hook->function);
    struct submission work;
    if (LIKELY(function->words > STREAM)) {
#define TRIPLE(at)                                                                 \
    {(unsigned)arch_argument(frame, at), (unsigned)arch_argument(frame, (at) + 1), \
     (unsigned)arch_argument(frame, (at) + 2)}
        work = work_of(function, (CUfunction)arch_argument(frame, KERNEL),
                       (struct launch_shape){.grid = TRIPLE(GRID), .block = TRIPLE(BLOCK)},
                       (CUstream)arch_argument(frame, STREAM), false);
#undef TRIPLE
    } else {
        const CUlaunchConfig *config = (const CUlaunchConfig *)arch_argument(frame, 0);
        if (!config)
            return ARCH_DECLINED;
        work = work_of(function, (CUfunction)arch_argument(frame, 1), shape_of(config),
                       config->hStream, may_start_early(config));
    }
    return event_inner_launch(function, frame, &work, note);
}

/* An earlier call has set the block's shape, so these go by their grid alone. */
CUresult on_launch_grid_async(CUfunction kernel, int width, int height, CUstream stream) {
    struct call *call = current_call();
    return event_launch(call, &(struct submission){WORK_KERNEL, kernel, (uint64_t)width * height,
                                                   .stream = call_stream(call, stream)});
}

CUresult on_launch_grid(CUfunction kernel, int width, int height) {
    return on_launch_grid_async(kernel, width, height, NULL);
}

CUresult on_launch_one(CUfunction kernel) {
    return on_launch_grid(kernel, 1, 1);
}

CUresult on_launch_multi_device(CUDA_LAUNCH_PARAMS *launches, unsigned count, unsigned flags) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    for (unsigned i = 0; status == CUDA_SUCCESS && i < count; i++)
        event_submitted_together(
            call, &(struct submission){WORK_KERNEL, launches[i].function, 0,
                                       .stream = call_stream(call, launches[i].hStream)});
    return status;
}
