#include "gpu/driver.h"
#include "gpu/memory.h"

static const struct format {
    CUarray_format first, last;
    unsigned bits;
    bool per_channel;
} formats[] = {
#define ONE(name) CU_AD_FORMAT_##name, CU_AD_FORMAT_##name
#define RANGE(first, last) CU_AD_FORMAT_##first, CU_AD_FORMAT_##last
    {ONE(UNSIGNED_INT8), 8, true},
    {ONE(UNSIGNED_INT16), 16, true},
    {ONE(UNSIGNED_INT32), 32, true},
    {ONE(SIGNED_INT8), 8, true},
    {ONE(SIGNED_INT16), 16, true},
    {ONE(SIGNED_INT32), 32, true},
    {ONE(HALF), 16, true},
    {ONE(FLOAT), 32, true},
    {RANGE(UNORM_INT8X1, UNORM_INT8X4), 8, true},
    {RANGE(UNORM_INT16X1, UNORM_INT16X4), 16, true},
    {RANGE(SNORM_INT8X1, SNORM_INT8X4), 8, true},
    {RANGE(SNORM_INT16X1, SNORM_INT16X4), 16, true},
    {ONE(UNORM_INT_101010_2), 32, false},
    {RANGE(BC1_UNORM, BC1_UNORM_SRGB), 4, false},
    {RANGE(BC2_UNORM, BC3_UNORM_SRGB), 8, false},
    {RANGE(BC4_UNORM, BC4_SNORM), 4, false},
    {RANGE(BC5_UNORM, BC7_UNORM_SRGB), 8, false},
    {ONE(NV12), 12, false},
    {RANGE(P010, P016), 24, false},
    {ONE(NV16), 16, false},
    {RANGE(P210, P216), 32, false},
    {ONE(YUY2), 16, false},
    {RANGE(Y210, Y410), 32, false},
    {ONE(Y416), 64, false},
    {ONE(Y444_PLANAR8), 24, false},
    {ONE(Y444_PLANAR10), 48, false},
    {ONE(YUV444_8bit_SemiPlanar), 24, false},
    {ONE(YUV444_16bit_SemiPlanar), 48, false},
/* The headers of CUDA 13.0 lack these YUV formats: two packed ones, then semi-planar and planar
 * ones with 4:2:0, 4:2:2 and 4:4:4 sampling, each of 8 and of 16 bits. */
#define NUMBER(value, bits) {(CUarray_format)(value), (CUarray_format)(value), bits, false}
#define BOTH_DEPTHS(value, bits) NUMBER(value, bits), NUMBER((value) + 1, 2 * (bits))
    NUMBER(0x51, 16),
    NUMBER(0x52, 32),
    BOTH_DEPTHS(0x53, 12),
    BOTH_DEPTHS(0x55, 16),
    BOTH_DEPTHS(0x57, 24),
    BOTH_DEPTHS(0x59, 12),
    BOTH_DEPTHS(0x5b, 16),
    BOTH_DEPTHS(0x5d, 24),
};

static size_t texel_bits(const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    for (const struct format *format = formats; format < formats + LENGTH(formats); format++)
        if (shape->Format >= format->first && shape->Format <= format->last)
            return (size_t)format->bits * (format->per_channel ? shape->NumChannels : 1);
    return 0;
}

static size_t at_level(size_t extent, unsigned level) {
    return extent >> level ? extent >> level : 1;
}

int64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels) {
    /* Such an array has no memory of its own: the program maps some into it. */
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    bool depth_counts_layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    size_t texels = 0;
    for (unsigned level = 0;; level++) {
        size_t width = at_level(shape->Width, level), height = at_level(shape->Height, level);
        size_t depth = at_level(shape->Depth, depth_counts_layers ? 0 : level);
        texels += width * height * depth;
        /* The driver clamps the number of levels in the same way. */
        if (level + 1 >= levels || (width * height == 1 && (depth_counts_layers || depth == 1)))
            return (int64_t)(texels * texel_bits(shape) / 8);
    }
}

int64_t array_element_bytes(CUarray array) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    return DRIVER_OK(cuArray3DGetDescriptor_v2, &shape, array) ? (int64_t)texel_bits(&shape) / 8
                                                               : 0;
}
