/* The bytes that an array's texels take, without the padding that its opaque layout adds. */
#pragma once

#include "gpu/cuda_api.h"

#include <stdint.h>

/* Rounded down; 0 for a format that is newer than this table. */
int64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels);

/* The size of one element of an existing array, or 0. */
int64_t array_element_bytes(CUarray array);
