#include "../memory.h"

static CUresult fill(CUdeviceptr address, size_t pitch, uint32_t value, size_t value_size,
                     size_t width, size_t height, CUstream stream) {
    RESOLVE(stream);
    if (!width || !height)
        return CUDA_SUCCESS;
    struct work work = {.type = CU_GRAPH_NODE_TYPE_MEMSET,
                        .to = {address, pitch, 0},
                        .extent = {width * value_size, height, 1},
                        .value = value,
                        .value_size = value_size};
    transfer_set_duration(&work);
    return stream_submit(stream, &work);
}

CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, size_t count) {
    ENTER(NEED_CONTEXT);
    return fill(address, 0, value, sizeof value, count, 1, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t count, CUstream stream) {
    ENTER(NEED_CONTEXT);
    return fill(address, 0, value, sizeof value, count, 1, stream);
}

CUresult cuMemsetD2D8(CUdeviceptr address, size_t pitch, unsigned char value, size_t width,
                      size_t height) {
    ENTER(NEED_CONTEXT);
    return fill(address, pitch, value, sizeof value, width, height, NULL);
}

CUresult cuMemsetD2D8Async(CUdeviceptr address, size_t pitch, unsigned char value, size_t width,
                           size_t height, CUstream stream) {
    ENTER(NEED_CONTEXT);
    return fill(address, pitch, value, sizeof value, width, height, stream);
}

CUresult cuMemsetD16(CUdeviceptr address, unsigned short value, size_t count) {
    ENTER(NEED_CONTEXT);
    return fill(address, 0, value, sizeof value, count, 1, NULL);
}

CUresult cuMemsetD16Async(CUdeviceptr address, unsigned short value, size_t count,
                          CUstream stream) {
    ENTER(NEED_CONTEXT);
    return fill(address, 0, value, sizeof value, count, 1, stream);
}

CUresult cuMemsetD2D16(CUdeviceptr address, size_t pitch, unsigned short value, size_t width,
                       size_t height) {
    ENTER(NEED_CONTEXT);
    return fill(address, pitch, value, sizeof value, width, height, NULL);
}

CUresult cuMemsetD2D16Async(CUdeviceptr address, size_t pitch, unsigned short value, size_t width,
                            size_t height, CUstream stream) {
    ENTER(NEED_CONTEXT);
    return fill(address, pitch, value, sizeof value, width, height, stream);
}

CUresult cuMemsetD32(CUdeviceptr address, unsigned value, size_t count) {
    ENTER(NEED_CONTEXT);
    return fill(address, 0, value, sizeof value, count, 1, NULL);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream) {
    ENTER(NEED_CONTEXT);
    return fill(address, 0, value, sizeof value, count, 1, stream);
}

CUresult cuMemsetD2D32(CUdeviceptr address, size_t pitch, unsigned value, size_t width,
                       size_t height) {
    ENTER(NEED_CONTEXT);
    return fill(address, pitch, value, sizeof value, width, height, NULL);
}

CUresult cuMemsetD2D32Async(CUdeviceptr address, size_t pitch, unsigned value, size_t width,
                            size_t height, CUstream stream) {
    ENTER(NEED_CONTEXT);
    return fill(address, pitch, value, sizeof value, width, height, stream);
}
