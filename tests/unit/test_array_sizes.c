#include "unit.h"

#include "gpu/memory.h"

#define SHAPE(width, height, depth, format, channels, flags) \
    (&(CUDA_ARRAY3D_DESCRIPTOR){width, height, depth, CU_AD_FORMAT_##format, channels, flags})

TEST(an_unused_dimension_counts_as_one) {
    assert_int_equal(array_bytes(SHAPE(100, 0, 0, FLOAT, 1, 0), 1), 400);
    assert_int_equal(array_bytes(SHAPE(100, 30, 0, UNSIGNED_INT8, 4, 0), 1), 12000);
    assert_int_equal(array_bytes(SHAPE(10, 20, 30, HALF, 2, 0), 1), 24000);
    assert_int_equal(array_bytes(SHAPE(65536, 65536, 0, FLOAT, 4, 0), 1), (int64_t)64 << 30);
}

TEST(packed_formats_ignore_the_channel_count) {
    /* A block of 4 by 4 texels takes 8 or 16 bytes. */
    assert_int_equal(array_bytes(SHAPE(64, 64, 0, BC1_UNORM, 4, 0), 1), 256 * 8);
    assert_int_equal(array_bytes(SHAPE(64, 64, 0, BC4_SNORM, 1, 0), 1), 256 * 8);
    assert_int_equal(array_bytes(SHAPE(64, 64, 0, BC3_UNORM, 4, 0), 1), 256 * 16);
    assert_int_equal(array_bytes(SHAPE(64, 64, 0, BC6H_UF16, 3, 0), 1), 256 * 16);
    assert_int_equal(array_bytes(SHAPE(1920, 1080, 0, NV12, 3, 0), 1), 1920 * 1080 * 3 / 2);
    assert_int_equal(array_bytes(SHAPE(1920, 1080, 0, P010, 3, 0), 1), 1920 * 1080 * 3);
    assert_int_equal(array_bytes(SHAPE(8, 8, 0, AYUV, 4, 0), 1), 64 * 4);
    assert_int_equal(array_bytes(SHAPE(8, 8, 0, UNORM_INT16X2, 2, 0), 1), 64 * 4);
}

TEST(mipmap_levels_halve_until_one_texel) {
    assert_int_equal(array_bytes(SHAPE(8, 8, 0, SIGNED_INT8, 1, 0), 2), 64 + 16);
    assert_int_equal(array_bytes(SHAPE(8, 2, 0, SIGNED_INT8, 1, 0), 4), 16 + 4 + 2 + 1);
    assert_int_equal(array_bytes(SHAPE(5, 3, 0, SIGNED_INT8, 1, 0), UINT32_MAX), 15 + 2 + 1);
    assert_int_equal(array_bytes(SHAPE(2, 2, 8, SIGNED_INT8, 1, 0), 99), 32 + 4 + 2 + 1);
    assert_int_equal(array_bytes(SHAPE(8, 8, 0, SIGNED_INT8, 1, 0), 0), 64);
}

TEST(layers_and_faces_do_not_halve) {
    assert_int_equal(array_bytes(SHAPE(4, 0, 9, SIGNED_INT8, 1, CUDA_ARRAY3D_LAYERED), 99),
                     9 * (4 + 2 + 1));
    assert_int_equal(array_bytes(SHAPE(4, 4, 6, SIGNED_INT8, 1, CUDA_ARRAY3D_CUBEMAP), 99),
                     6 * (16 + 4 + 1));
}

TEST(arrays_without_memory_and_unknown_formats_are_zero) {
    assert_int_equal(array_bytes(SHAPE(64, 64, 0, FLOAT, 1, CUDA_ARRAY3D_SPARSE), 1), 0);
    assert_int_equal(array_bytes(SHAPE(64, 64, 0, FLOAT, 1, CUDA_ARRAY3D_DEFERRED_MAPPING), 1), 0);
    assert_int_equal(array_bytes(SHAPE(64, 64, 0, MAX, 1, 0), 1), 0);
}
