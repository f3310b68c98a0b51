#include "entry.h"

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   enum cudaChannelFormatKind kind) {
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

/* Only an element's size matters here, so every format is taken for an unsigned one. */
static CUDA_ARRAY3D_DESCRIPTOR describe(const struct cudaChannelFormatDesc *format,
                                        struct cudaExtent extent, unsigned flags) {
    CUarray_format channel = format->x == 8    ? CU_AD_FORMAT_UNSIGNED_INT8
                             : format->x == 16 ? CU_AD_FORMAT_UNSIGNED_INT16
                                               : CU_AD_FORMAT_UNSIGNED_INT32;
    unsigned channels = 1 + (format->y > 0) + (format->z > 0) + (format->w > 0);
    return (CUDA_ARRAY3D_DESCRIPTOR){extent.width, extent.height, extent.depth,
                                     channel,      channels,      flags};
}

int array_element_size(cudaArray_const_t array, size_t *size) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    TRY(driver.cuArray3DGetDescriptor(&shape, (CUarray)array));
    ANSWER(size, (size_t)shape.NumChannels << (shape.Format - CU_AD_FORMAT_UNSIGNED_INT8));
}

static cudaError_t create(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                          struct cudaExtent extent, unsigned flags) {
    VALID(format);
    CUDA_ARRAY3D_DESCRIPTOR shape = describe(format, extent, flags);
    FORWARD(cuArray3DCreate, (CUarray *)array, &shape);
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                            size_t width, size_t height, unsigned flags) {
    ENTER(NEED_CONTEXT);
    return create(array, format, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                              struct cudaExtent extent, unsigned flags) {
    ENTER(NEED_CONTEXT);
    return create(array, format, extent, flags);
}

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t *mipmap,
                                     const struct cudaChannelFormatDesc *format,
                                     struct cudaExtent extent, unsigned levels, unsigned flags) {
    ENTER(NEED_CONTEXT);
    VALID(format);
    CUDA_ARRAY3D_DESCRIPTOR shape = describe(format, extent, flags);
    FORWARD(cuMipmappedArrayCreate, (CUmipmappedArray *)mipmap, &shape, levels);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
    ENTER(NEED_CONTEXT);
    return array ? entry_end(driver.cuArrayDestroy((CUarray)array)) : cudaSuccess;
}

cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMipmappedArrayDestroy, (CUmipmappedArray)mipmap);
}

cudaError_t cudaGetMipmappedArrayLevel(cudaArray_t *array, cudaMipmappedArray_const_t mipmap,
                                       unsigned level) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMipmappedArrayGetLevel, (CUarray *)array, (CUmipmappedArray)mipmap, level);
}
