/* What cuGetExportTable gives the stand-in runtime. As with the real pair, work done through it
 * shows as no public driver call. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

enum { MOST_DEVICES = 128 };

struct current_context {
    CUcontext handle;
    int device;
    bool primary, alive;
};

/* As NVML gives it: managed memory is nobody's. */
struct device_use {
    size_t own_bytes, others_bytes;
};

/* The one parameter of a kernel whose name starts with "nccl". It runs until either is not 0. */
struct gate_times {
    const _Atomic int64_t *done_at, *given_up_at;
};

struct private_table {
    void (*log)(const char *format, ...);
    struct current_context (*current)(void);
    CUresult (*define_variable)(CUdeviceptr *address, size_t bytes);
    struct device_use (*use)(int device);
};
