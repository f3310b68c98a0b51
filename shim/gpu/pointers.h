/* What the driver knows of an address. */
#pragma once

#include "gpu/cuda_api.h"

#include <stdbool.h>

struct pointer_facts {
    bool known; /* false for pageable host memory, and for addresses that mean nothing */
    bool on_device;
    int device;
};

struct pointer_facts pointer_facts(CUdeviceptr address);
