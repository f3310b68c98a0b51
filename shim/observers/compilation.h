/* Tells whether a call that was slow to load GPU code had the driver compile it. */
#pragma once

#include "gpu/cuda_api.h"
#include "record/call.h"

/* `image` may be NULL. One of `library` and `kernel` is NULL. */
void compilation_note_image(const struct call *call, int64_t host_ns, const void *image);
void compilation_note_library(const struct call *call, int64_t host_ns, CUlibrary library,
                              CUkernel kernel);
