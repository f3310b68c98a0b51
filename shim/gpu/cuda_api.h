/* The driver's header with every ABI variant under its exported name, not hidden by macros. */
#pragma once

#define __CUDA_API_VERSION_INTERNAL
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#undef __CUDA_API_VERSION_INTERNAL
