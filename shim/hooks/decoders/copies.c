#include "gpu/array_sizes.h"
#include "gpu/pointers.h"
#include "hooks/decoders/decoders.h"
#include "hooks/decoders/submit.h"
#include "hooks/ranges.h"

/* The driver goes by where a pointer really lies, whatever the call's name says. */
static struct pointer_facts at(CUdeviceptr address) {
    return pointer_facts(address);
}

static struct pointer_facts at_host(const void *address) {
    return pointer_facts((uintptr_t)address);
}

/* An array, or a pointer that the call requires to be the device's. */
static const struct pointer_facts ON_DEVICE = {true, true, NO_DEVICE};

static enum direction direction_of(struct pointer_facts to, struct pointer_facts from) {
    if (!to.on_device)
        return from.on_device ? DEVICE_TO_HOST : HOST_TO_HOST;
    if (!from.on_device)
        return HOST_TO_DEVICE;
    bool two_devices = to.device != from.device && to.device >= 0 && from.device >= 0;
    return two_devices ? PEER_TO_PEER : DEVICE_TO_DEVICE;
}

static struct submission describe(enum direction direction, size_t bytes, CUstream stream) {
    return (struct submission){
        .key = {direction_name(direction), WORK_COPY, size_class_of(bytes)},
        .stream = stream,
        .bytes = (int64_t)bytes,
    };
}

static CUresult copy(struct pointer_facts to, struct pointer_facts from, size_t bytes,
                     CUstream stream) {
    struct call *call = current_call();
    struct submission submission = describe(direction_of(to, from), bytes, stream);
    range_set_bytes(call, submission.bytes, submission.key.subject);
    return submit(call, &submission);
}

CUresult on_copy_async(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return copy(at(to), at(from), bytes, stream);
}

CUresult on_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return on_copy_async(to, from, bytes, NULL);
}

CUresult on_copy_htod_async(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return copy(ON_DEVICE, at_host(from), bytes, stream);
}

CUresult on_copy_htod(CUdeviceptr to, const void *from, size_t bytes) {
    return on_copy_htod_async(to, from, bytes, NULL);
}

CUresult on_copy_dtoh_async(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return copy(at_host(to), ON_DEVICE, bytes, stream);
}

CUresult on_copy_dtoh(void *to, CUdeviceptr from, size_t bytes) {
    return on_copy_dtoh_async(to, from, bytes, NULL);
}

CUresult on_copy_peer_async(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                            CUcontext from_context, size_t bytes, CUstream stream) {
    return on_copy_async(to, from, bytes, stream);
}

CUresult on_copy_peer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                      CUcontext from_context, size_t bytes) {
    return on_copy_async(to, from, bytes, NULL);
}

CUresult on_copy_htoa_async(CUarray to, size_t offset, const void *from, size_t bytes,
                            CUstream stream) {
    return copy(ON_DEVICE, at_host(from), bytes, stream);
}

CUresult on_copy_htoa(CUarray to, size_t offset, const void *from, size_t bytes) {
    return on_copy_htoa_async(to, offset, from, bytes, NULL);
}

CUresult on_copy_atoh_async(void *to, CUarray from, size_t offset, size_t bytes, CUstream stream) {
    return copy(at_host(to), ON_DEVICE, bytes, stream);
}

CUresult on_copy_atoh(void *to, CUarray from, size_t offset, size_t bytes) {
    return on_copy_atoh_async(to, from, offset, bytes, NULL);
}

CUresult on_copy_dtoa(CUarray to, size_t offset, CUdeviceptr from, size_t bytes) {
    return copy(ON_DEVICE, ON_DEVICE, bytes, NULL);
}

CUresult on_copy_atod(CUdeviceptr to, CUarray from, size_t offset, size_t bytes) {
    return copy(ON_DEVICE, ON_DEVICE, bytes, NULL);
}

CUresult on_copy_atoa(CUarray to, size_t to_offset, CUarray from, size_t from_offset,
                      size_t bytes) {
    return copy(ON_DEVICE, ON_DEVICE, bytes, NULL);
}

static struct pointer_facts at_typed(CUmemorytype type, const void *host, CUdeviceptr device) {
    if (type == CU_MEMORYTYPE_ARRAY)
        return ON_DEVICE;
    return type == CU_MEMORYTYPE_HOST ? at_host(host) : at(device);
}

/* The three descriptions of a rectangular copy are different types with the same fields. */
#define COPY_RECTANGLE(shape, depth, stream)                                                \
    ((shape) ? copy(at_typed((shape)->dstMemoryType, (shape)->dstHost, (shape)->dstDevice), \
                    at_typed((shape)->srcMemoryType, (shape)->srcHost, (shape)->srcDevice), \
                    (shape)->WidthInBytes * (shape)->Height * (depth), stream)              \
             : (CUresult)call_forward(current_call()))

CUresult on_copy_2d_async(const CUDA_MEMCPY2D *shape, CUstream stream) {
    return COPY_RECTANGLE(shape, 1, stream);
}

CUresult on_copy_2d(const CUDA_MEMCPY2D *shape) {
    return on_copy_2d_async(shape, NULL);
}

CUresult on_copy_3d_async(const CUDA_MEMCPY3D *shape, CUstream stream) {
    return COPY_RECTANGLE(shape, shape->Depth, stream);
}

CUresult on_copy_3d(const CUDA_MEMCPY3D *shape) {
    return on_copy_3d_async(shape, NULL);
}

CUresult on_copy_3d_peer_async(const CUDA_MEMCPY3D_PEER *shape, CUstream stream) {
    return COPY_RECTANGLE(shape, shape->Depth, stream);
}

CUresult on_copy_3d_peer(const CUDA_MEMCPY3D_PEER *shape) {
    return on_copy_3d_peer_async(shape, NULL);
}

/* A batch can be timed only as a whole, so only if all its copies go one way. */
static CUresult copy_batch(const struct amount totals[DIRECTION_COUNT], CUstream stream) {
    struct call *call = current_call();
    struct submission parts[DIRECTION_COUNT];
    size_t part_count = 0;
    int64_t bytes = 0;
    for (enum direction direction = 0; direction < DIRECTION_COUNT; direction++) {
        if (totals[direction].count == 0)
            continue;
        parts[part_count] = describe(direction, (size_t)totals[direction].bytes, stream);
        parts[part_count++].extra_items = totals[direction].count - 1;
        bytes += totals[direction].bytes;
    }
    range_set_bytes(call, bytes, part_count == 1 ? parts[0].key.subject : NULL);
    if (part_count == 1)
        return submit(call, &parts[0]);
    CUresult status = call_forward(call);
    for (size_t i = 0; status == CUDA_SUCCESS && i < part_count; i++)
        count_untimed(call, &parts[i]);
    return status;
}

static void add_to_batch(struct amount *total, size_t bytes) {
    total->bytes += (int64_t)bytes;
    total->count++;
}

CUresult on_copy_batch_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                          CUmemcpyAttributes *attributes, size_t *indices, size_t attribute_count,
                          CUstream stream) {
    struct amount totals[DIRECTION_COUNT] = {0};
    for (size_t i = 0; to && from && sizes && i < count; i++)
        add_to_batch(&totals[direction_of(at(to[i]), at(from[i]))], sizes[i]);
    return copy_batch(totals, stream);
}

CUresult on_copy_batch(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                       CUmemcpyAttributes *attributes, size_t *indices, size_t attribute_count,
                       size_t *failed, CUstream stream) {
    return on_copy_batch_v2(to, from, sizes, count, attributes, indices, attribute_count, stream);
}

static struct pointer_facts at_operand(const CUmemcpy3DOperand *operand, size_t *element_bytes) {
    if (operand->type == CU_MEMCPY_OPERAND_TYPE_POINTER)
        return at(operand->op.ptr.ptr);
    if (operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY)
        *element_bytes = (size_t)array_element_bytes(operand->op.array.array);
    return ON_DEVICE;
}

CUresult on_copy_3d_batch_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, unsigned long long flags,
                             CUstream stream) {
    struct amount totals[DIRECTION_COUNT] = {0};
    for (size_t i = 0; copies && i < count; i++) {
        size_t element_bytes = 1;
        struct pointer_facts to = at_operand(&copies[i].dst, &element_bytes);
        struct pointer_facts from = at_operand(&copies[i].src, &element_bytes);
        const CUextent3D *extent = &copies[i].extent;
        add_to_batch(&totals[direction_of(to, from)],
                     extent->width * extent->height * extent->depth * element_bytes);
    }
    return copy_batch(totals, stream);
}

CUresult on_copy_3d_batch(size_t count, CUDA_MEMCPY3D_BATCH_OP *copies, size_t *failed,
                          unsigned long long flags, CUstream stream) {
    return on_copy_3d_batch_v2(count, copies, flags, stream);
}
