/* Every header that needs only the CUDA runtime. */
#ifndef CUDATRACE_CUDATRACE_CUH
#define CUDATRACE_CUDATRACE_CUH

#include "cudatrace.h"
#include "kernel.cuh"
#include "scope.cuh"

#endif
