/* The only file in which libcudart.so.12 differs from libcudart.so.13. */
#include "entry.h"

#ifndef RUNTIME_VERSION
#define RUNTIME_VERSION CUDART_VERSION
#endif

cudaError_t cudaRuntimeGetVersion(int *version) {
    ENTER(NEED_NOTHING);
    ANSWER(version, RUNTIME_VERSION);
}
