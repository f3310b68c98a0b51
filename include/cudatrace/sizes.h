/* The arithmetic of launches, for host and device. Needs no CUDA header. */
#ifndef CUDATRACE_SIZES_H
#define CUDATRACE_SIZES_H

#include "common.h"

#define CUDATRACE_WARP_SIZE 32U
#define CUDATRACE_BLOCK_SIZE 256U
#define CUDATRACE_MAX_GRID_SIZE 2147483647U

/* Each argument is evaluated once. On a tie, or with a NaN, the first is the result. */
#define CUDATRACE_MIN(a, b) \
    CUDATRACE_DETAIL_PICK(a, b, <, CUDATRACE_DETAIL_UNIQUE, CUDATRACE_DETAIL_UNIQUE)
#define CUDATRACE_MAX(a, b) \
    CUDATRACE_DETAIL_PICK(a, b, >, CUDATRACE_DETAIL_UNIQUE, CUDATRACE_DETAIL_UNIQUE)

#define CUDATRACE_DETAIL_PICK(a, b, beats, first, second) \
    __extension__({                                       \
        __typeof__(+(a)) first = (a);                     \
        __typeof__(+(b)) second = (b);                    \
        second beats first ? +second : +first;            \
    })

/* -1 for 0. */
CUDATRACE_DETAIL_FUNCTION CUDATRACE_HOST_DEVICE int cudatrace_floor_log2(uint64_t n) {
#ifdef __CUDA_ARCH__
    return 63 - __clzll((long long)n);
#else
    return n ? 63 - __builtin_clzll(n) : -1;
#endif
}

/* -1 for 0. */
CUDATRACE_DETAIL_FUNCTION CUDATRACE_HOST_DEVICE int cudatrace_ceil_log2(uint64_t n) {
    return n ? cudatrace_floor_log2(n - 1) + 1 : -1;
}

/* Blocks for one thread an element. At least 1, since CUDA refuses an empty grid, and at most
 * CUDATRACE_MAX_GRID_SIZE. An empty block gives 0. */
CUDATRACE_DETAIL_FUNCTION CUDATRACE_HOST_DEVICE unsigned
cudatrace_grid_size_for(uint64_t count, unsigned block_size) {
    if (block_size == 0)
        return 0;
    uint64_t blocks = count ? ((count - 1) / block_size) + 1 : 1;
    return blocks < CUDATRACE_MAX_GRID_SIZE ? (unsigned)blocks : CUDATRACE_MAX_GRID_SIZE;
}

CUDATRACE_DETAIL_FUNCTION CUDATRACE_HOST_DEVICE unsigned cudatrace_grid_size(uint64_t count) {
    return cudatrace_grid_size_for(count, CUDATRACE_BLOCK_SIZE);
}

/* The lowest set bit, up to 16. A macro, so that a template argument can use it too. */
#define CUDATRACE_DETAIL_WIDEST_LOAD(bytes) (((bytes) | 16U) & ~(((bytes) | 16U) - 1U))

/* The largest of 16, 8, 4, 2 and 1 that divides `bytes`. */
CUDATRACE_DETAIL_FUNCTION CUDATRACE_HOST_DEVICE unsigned cudatrace_widest_load(uint64_t bytes) {
    return (unsigned)CUDATRACE_DETAIL_WIDEST_LOAD(bytes);
}

/* How many rows a block should take, at least 1. A row gets the fewest warps, a power of two,
 * that leave each thread at most two of its elements. An empty block gives 0. */
CUDATRACE_DETAIL_FUNCTION CUDATRACE_HOST_DEVICE unsigned
cudatrace_rows_per_block(uint64_t row_size, unsigned block_size) {
    if (block_size == 0)
        return 0;
    unsigned warps_per_row = cudatrace_grid_size_for(row_size, 2 * CUDATRACE_WARP_SIZE);
    unsigned rows = (block_size / CUDATRACE_WARP_SIZE) >> cudatrace_ceil_log2(warps_per_row);
    return rows ? rows : 1;
}

#endif
