#include "decoders/decoders.h"

struct amount {
    size_t bytes, count;
};

/* A batch can be timed only as a whole, so only if all its copies go one way. */
static CUresult copy_batch(const struct amount totals[DIRECTION_COUNT], CUstream stream) {
    struct call *call = current_call();
    struct submission parts[DIRECTION_COUNT];
    size_t part_count = 0, bytes = 0;
    for (enum direction direction = 0; direction < DIRECTION_COUNT; direction++) {
        const struct amount *total = &totals[direction];
        if (total->count > 0)
            parts[part_count++] = (struct submission){WORK_COPY, direction_names[direction],
                                                      total->bytes, call_stream(call, stream),
                                                      .extra_items = (int64_t)total->count - 1};
        bytes += total->bytes;
    }
    if (part_count == 1)
        return event_transfer(call, &parts[0]);
    event_sized(call, bytes, NULL);
    CUresult status = call_forward(call);
    for (size_t i = 0; status == CUDA_SUCCESS && i < part_count; i++)
        event_submitted_together(call, &parts[i]);
    return status;
}

static void add_to_batch(struct amount *total, size_t bytes) {
    total->bytes += bytes;
    total->count++;
}

CUresult on_copy_batch_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                          CUmemcpyAttributes *attributes, size_t *indices, size_t attribute_count,
                          CUstream stream) {
    struct amount totals[DIRECTION_COUNT] = {0};
    for (size_t i = 0; to && from && sizes && i < count; i++)
        add_to_batch(&totals[direction_of(pointer_facts(to[i]), pointer_facts(from[i]))], sizes[i]);
    return copy_batch(totals, stream);
}

CUresult on_copy_batch(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                       CUmemcpyAttributes *attributes, size_t *indices, size_t attribute_count,
                       size_t *failed, CUstream stream) {
    return on_copy_batch_v2(to, from, sizes, count, attributes, indices, attribute_count, stream);
}

static struct pointer_facts at_operand(const CUmemcpy3DOperand *operand, size_t *element_bytes) {
    if (operand->type == CU_MEMCPY_OPERAND_TYPE_POINTER)
        return pointer_facts(operand->op.ptr.ptr);
    if (operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY)
        *element_bytes = (size_t)array_element_bytes(operand->op.array.array);
    return DEVICE_POINTER;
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
