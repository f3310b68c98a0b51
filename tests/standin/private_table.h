/* What cuGetExportTable gives the stand-in runtime. As with the real pair, work done through it
 * shows as no public driver call. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

enum { MOST_DEVICES = 128 };

struct current_context {
    CUcontext handle;
    int device;
    bool primary, alive;
};

struct private_table {
    void (*log)(const char *format, ...);
    struct current_context (*current)(void);
    CUresult (*define_variable)(CUdeviceptr *address, size_t bytes);
};
