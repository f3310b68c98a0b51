/* Which architectures an image of GPU code was built for: a fat binary, a cubin or PTX. */
#pragma once

#include "base/common.h"
#include "gpu/cuda_api.h"

struct image_targets {
    char text[160]; /* "sm_80, compute_90"; empty if it cannot be told */
    int oldest;     /* 80 for sm_80; 0 if it cannot be told */
    bool has_ptx;
    uint64_t machine_majors; /* a bit for each major version that has machine code */
};

/* Reads nothing that is not mapped. `image` may be NULL. */
struct image_targets image_targets(const void *image);

/* The driver looks at a library's image only when one of its kernels is first needed. */
void image_note_library(CUlibrary library, const void *image);
/* NULL unless the image is part of a loaded file, and so still there. */
const void *image_of_library(CUlibrary library);
