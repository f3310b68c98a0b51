/* What the other headers share. A name with `detail` in it is not for users. */
#ifndef CUDATRACE_COMMON_H
#define CUDATRACE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define CUDATRACE_HOST_DEVICE __host__ __device__
#else
#define CUDATRACE_HOST_DEVICE
#endif

#ifdef __cplusplus
#define CUDATRACE_DETAIL_ASSERT static_assert
#else
#define CUDATRACE_DETAIL_ASSERT _Static_assert
#endif

/* nvcc warns about a static inline function that its file never calls. */
#define CUDATRACE_DETAIL_FUNCTION static inline __attribute__((unused))

/* For a helper that creates something. Were it called last in the user's function, an optimiser
 * would jump to it, and the stack of a leak would lack the user's line. */
#define CUDATRACE_DETAIL_CREATOR CUDATRACE_DETAIL_FUNCTION __attribute__((always_inline))

/* One variable for all files, C and C++ alike, with no library to define it. */
#define CUDATRACE_DETAIL_SHARED(scope, declaration)        \
    extern __attribute__((visibility(scope))) declaration; \
    __attribute__((weak)) declaration

#define CUDATRACE_DETAIL_PASTE(a, b) a##b
#define CUDATRACE_DETAIL_JOIN(a, b) CUDATRACE_DETAIL_PASTE(a, b)
#define CUDATRACE_DETAIL_UNIQUE CUDATRACE_DETAIL_JOIN(cudatrace_detail_local_, __COUNTER__)

#endif
