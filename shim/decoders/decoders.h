/* A decoder has the toolkit's own prototype for the functions that it serves: a row that names
 * the wrong one does not compile. It reads its arguments, calls call_forward() exactly once, and
 * returns that status. */
#pragma once

#include "decoders/library_api.h"
#include "record/call.h"

#include <cuda_runtime_api.h>

/* nvcc's own header for it is C++ only. Its first argument is a kernel's handle. */
__typeof__(cudaLaunchKernel) __cudaLaunchKernel;

#define PLAIN(api, symbol, family)
#define DECODED(api, symbol, family, decoder) __typeof__(symbol) decoder;
#define PTDS DECODED
#define PTSZ DECODED
#include "table/functions.def"
#undef PLAIN
#undef DECODED
#undef PTDS
#undef PTSZ
