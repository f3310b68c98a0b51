#include "decoders/decoders.h"
#include "failures/diagnosis.h"
#include "observers/nvtx_ranges.h"
#include "observers/work.h"

static CUresult fill(CUdeviceptr address, size_t pitch, size_t row_bytes, size_t rows,
                     CUstream stream) {
    struct call *call = current_call();
    size_t bytes = row_bytes * rows;
    range_set_bytes(call, (int64_t)bytes, NULL);
    CUresult status =
        submit(call, &(struct submission){.key = {NULL, WORK_MEMSET, size_class_of(bytes)},
                                          .stream = stream,
                                          .bytes = (int64_t)bytes});
    if (UNLIKELY(status != CUDA_SUCCESS))
        diagnosis_keep_operands(
            call, status,
            (struct operands){
                OPERANDS_TRANSFER,
                .transfer.to = {address, rows ? pitch * (rows - 1) + row_bytes : 0, SIDE_DEVICE}});
    return status;
}

/* Each width of value has four forms: one or two dimensions, with or without a stream. */
#define MEMSETS(bits, type)                                                                   \
    CUresult on_memset_##bits(CUdeviceptr address, type value, size_t count) {                \
        return fill(address, 0, count * sizeof value, 1, NULL);                               \
    }                                                                                         \
    CUresult on_memset_##bits##_async(CUdeviceptr address, type value, size_t count,          \
                                      CUstream stream) {                                      \
        return fill(address, 0, count * sizeof value, 1, stream);                             \
    }                                                                                         \
    CUresult on_memset_2d_##bits(CUdeviceptr address, size_t pitch, type value, size_t width, \
                                 size_t height) {                                             \
        return fill(address, pitch, width * sizeof value, height, NULL);                      \
    }                                                                                         \
    CUresult on_memset_2d_##bits##_async(CUdeviceptr address, size_t pitch, type value,       \
                                         size_t width, size_t height, CUstream stream) {      \
        return fill(address, pitch, width * sizeof value, height, stream);                    \
    }

MEMSETS(8, unsigned char)
MEMSETS(16, unsigned short)
MEMSETS(32, unsigned)
