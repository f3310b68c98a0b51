#include "../capture.h"
#include "../memory.h"

/* In place of a stream: the default one, and the call may wait for it. */
#define BLOCKING ((CUstream)UINTPTR_MAX)

static bool is_pageable(CUdeviceptr address) {
    return !is_device_address(address) && !block_at(address);
}

static CUresult copy(struct region to, struct region from, struct extent extent, CUstream stream) {
    bool within_device = is_device_address(to.address) && is_device_address(from.address);
    bool waits = stream == BLOCKING ? !within_device : is_pageable(to.address);
    bool blocking = stream == BLOCKING;
    stream = blocking ? NULL : stream;
    RESOLVE(stream);
    if (blocking && stream->capture)
        return capture_check_stream_wait(stream);
    if (!extent.width || !extent.height || !extent.depth)
        return CUDA_SUCCESS;
    struct work work = {
        .type = CU_GRAPH_NODE_TYPE_MEMCPY, .to = to, .from = from, .extent = extent};
    transfer_set_duration(&work);
    TRY(stream_submit(stream, &work));
    return waits && !stream->capture ? stream_wait(stream) : CUDA_SUCCESS;
}

static CUresult copy_line(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return copy((struct region){.address = to}, (struct region){.address = from},
                (struct extent){size, 1, 1}, stream);
}

static CUresult check_on_device(CUdeviceptr address, size_t size) {
    if (size == 0 || !is_pageable(address))
        return CUDA_SUCCESS;
    driver_log("Simulated: no allocation was found at that address");
    return CUDA_ERROR_INVALID_VALUE;
}

/* 0, which no copy accepts, for a bad handle. */
static CUdeviceptr in_array(CUarray array, size_t offset) {
    return handle_is(array, HANDLE_ARRAY) ? array->region.address + offset : 0;
}

struct side {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t x, y, z, pitch, height;
};

#define SIDE(plan, end, z, height)                                                           \
    region_of((struct side){(plan)->end##MemoryType, (plan)->end##Host, (plan)->end##Device, \
                            (plan)->end##Array, (plan)->end##XInBytes, (plan)->end##Y, z,    \
                            (plan)->end##Pitch, height})
#define SIDE_3D(plan, end) SIDE(plan, end, (plan)->end##Z, (plan)->end##Height)
#define COPY_3D(plan, stream)                    \
    copy(SIDE_3D(plan, dst), SIDE_3D(plan, src), \
         (struct extent){(plan)->WidthInBytes, (plan)->Height, (plan)->Depth}, stream)

static struct region region_of(struct side side) {
    struct region region = {side.type == CU_MEMORYTYPE_HOST ? (uintptr_t)side.host : side.device,
                            side.pitch, side.pitch * side.height};
    if (side.type == CU_MEMORYTYPE_ARRAY)
        region = in_array(side.array, 0) ? side.array->region : (struct region){0};
    if (region.address)
        region.address += side.x + side.y * region.pitch + side.z * region.slice_pitch;
    return region;
}

static CUresult copy_2d(const CUDA_MEMCPY2D *plan, CUstream stream) {
    VALID(plan);
    return copy(SIDE(plan, dst, 0, 0), SIDE(plan, src, 0, 0),
                (struct extent){plan->WidthInBytes, plan->Height, 1}, stream);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
    ENTER(NEED_CONTEXT);
    return copy_line(to, from, size, BLOCKING);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(NEED_CONTEXT);
    return copy_line(to, from, size, stream);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
    ENTER(NEED_CONTEXT);
    TRY(check_on_device(to, size));
    return copy_line(to, (uintptr_t)from, size, BLOCKING);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    ENTER(NEED_CONTEXT);
    TRY(check_on_device(to, size));
    return copy_line(to, (uintptr_t)from, size, stream);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
    ENTER(NEED_CONTEXT);
    TRY(check_on_device(from, size));
    return copy_line((uintptr_t)to, from, size, BLOCKING);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(NEED_CONTEXT);
    TRY(check_on_device(from, size));
    return copy_line((uintptr_t)to, from, size, stream);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
    ENTER(NEED_CONTEXT);
    TRY(check_on_device(to, size));
    TRY(check_on_device(from, size));
    return copy_line(to, from, size, BLOCKING);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(NEED_CONTEXT);
    TRY(check_on_device(to, size));
    TRY(check_on_device(from, size));
    return copy_line(to, from, size, stream);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                      CUcontext from_context, size_t size) {
    ENTER(NEED_CONTEXT);
    return copy_line(to, from, size, BLOCKING);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t size, CUstream stream) {
    ENTER(NEED_CONTEXT);
    return copy_line(to, from, size, stream);
}

CUresult cuMemcpyHtoA(CUarray to, size_t offset, const void *from, size_t size) {
    ENTER(NEED_CONTEXT);
    return copy_line(in_array(to, offset), (uintptr_t)from, size, BLOCKING);
}

CUresult cuMemcpyHtoAAsync(CUarray to, size_t offset, const void *from, size_t size,
                           CUstream stream) {
    ENTER(NEED_CONTEXT);
    return copy_line(in_array(to, offset), (uintptr_t)from, size, stream);
}

CUresult cuMemcpyAtoH(void *to, CUarray from, size_t offset, size_t size) {
    ENTER(NEED_CONTEXT);
    return copy_line((uintptr_t)to, in_array(from, offset), size, BLOCKING);
}

CUresult cuMemcpyAtoHAsync(void *to, CUarray from, size_t offset, size_t size, CUstream stream) {
    ENTER(NEED_CONTEXT);
    return copy_line((uintptr_t)to, in_array(from, offset), size, stream);
}

CUresult cuMemcpyDtoA(CUarray to, size_t offset, CUdeviceptr from, size_t size) {
    ENTER(NEED_CONTEXT);
    return copy_line(in_array(to, offset), from, size, BLOCKING);
}

CUresult cuMemcpyAtoD(CUdeviceptr to, CUarray from, size_t offset, size_t size) {
    ENTER(NEED_CONTEXT);
    return copy_line(to, in_array(from, offset), size, BLOCKING);
}

CUresult cuMemcpyAtoA(CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size) {
    ENTER(NEED_CONTEXT);
    return copy_line(in_array(to, to_offset), in_array(from, from_offset), size, BLOCKING);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *plan) {
    ENTER(NEED_CONTEXT);
    return copy_2d(plan, BLOCKING);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *plan, CUstream stream) {
    ENTER(NEED_CONTEXT);
    return copy_2d(plan, stream);
}

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D *plan) {
    ENTER(NEED_CONTEXT);
    return copy_2d(plan, BLOCKING);
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D *plan) {
    ENTER(NEED_CONTEXT);
    VALID(plan);
    return COPY_3D(plan, BLOCKING);
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D *plan, CUstream stream) {
    ENTER(NEED_CONTEXT);
    VALID(plan);
    return COPY_3D(plan, stream);
}

CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER *plan) {
    ENTER(NEED_CONTEXT);
    VALID(plan);
    return COPY_3D(plan, BLOCKING);
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *plan, CUstream stream) {
    ENTER(NEED_CONTEXT);
    VALID(plan);
    return COPY_3D(plan, stream);
}

CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count,
                            CUstream stream) {
    ENTER(NEED_CONTEXT);
    VALID(to && from && sizes);
    for (size_t i = 0; i < count; i++)
        TRY(copy_line(to[i], from[i], sizes[i], stream));
    return CUDA_SUCCESS;
}

static struct region batch_region(const CUmemcpy3DOperand *operand, const CUextent3D *extent) {
    size_t pitch = operand->op.ptr.rowLength ? operand->op.ptr.rowLength : extent->width;
    size_t height = operand->op.ptr.layerHeight ? operand->op.ptr.layerHeight : extent->height;
    return (struct region){operand->op.ptr.ptr, pitch, pitch * height};
}

CUresult cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP *plans, unsigned long long flags,
                              CUstream stream) {
    ENTER(NEED_CONTEXT);
    VALID(plans);
    for (const CUDA_MEMCPY3D_BATCH_OP *plan = plans; plan < plans + count; plan++) {
        const CUextent3D *extent = &plan->extent;
        REQUIRE(plan->dst.type == CU_MEMCPY_OPERAND_TYPE_POINTER &&
                    plan->src.type == CU_MEMCPY_OPERAND_TYPE_POINTER,
                CUDA_ERROR_NOT_SUPPORTED);
        TRY(copy(batch_region(&plan->dst, extent), batch_region(&plan->src, extent),
                 (struct extent){extent->width, extent->height, extent->depth}, stream));
    }
    return CUDA_SUCCESS;
}
