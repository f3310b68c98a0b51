#pragma once

#include "base/common.h"

/* The memory that this process has on the device with that UUID, or -1 if NVML cannot tell. Managed
 * memory is not in it. Loads NVML and takes the loader's lock, so it is only for the exit. */
int64_t nvml_own_bytes(const char *uuid);
