#include "cases.h"

#include <cudatrace/sizes.h>
#include <limits.h>
#include <math.h>

CASE(logarithms_of_the_extremes) {
    assert(cudatrace_floor_log2(0) == -1 && cudatrace_ceil_log2(0) == -1);
    assert(cudatrace_floor_log2(1) == 0 && cudatrace_ceil_log2(1) == 0);
    assert(cudatrace_floor_log2(2) == 1 && cudatrace_ceil_log2(2) == 1);
    assert(cudatrace_floor_log2(UINT64_MAX) == 63 && cudatrace_ceil_log2(UINT64_MAX) == 64);
}

CASE(logarithms_around_every_power_of_two) {
    for (int power = 2; power < 64; power++) {
        uint64_t n = (uint64_t)1 << power;
        assert(cudatrace_floor_log2(n - 1) == power - 1 && cudatrace_ceil_log2(n - 1) == power);
        assert(cudatrace_floor_log2(n) == power && cudatrace_ceil_log2(n) == power);
        assert(cudatrace_floor_log2(n + 1) == power && cudatrace_ceil_log2(n + 1) == power + 1);
    }
}

CASE(a_grid_covers_its_elements) {
    assert(cudatrace_grid_size(0) == 1 && cudatrace_grid_size(1) == 1);
    assert(cudatrace_grid_size(CUDATRACE_BLOCK_SIZE) == 1);
    assert(cudatrace_grid_size(CUDATRACE_BLOCK_SIZE + 1) == 2);
    assert(cudatrace_grid_size((5 * GIB) + 1) == 20971521);
    assert(cudatrace_grid_size_for(1000, 1) == 1000 && cudatrace_grid_size_for(1000, 333) == 4);
    assert(cudatrace_grid_size_for(1000, 0) == 0);
}

CASE(a_grid_stops_at_cudas_limit) {
    assert(cudatrace_grid_size_for(INT_MAX - 1, 1) == CUDATRACE_MAX_GRID_SIZE - 1);
    assert(cudatrace_grid_size_for(INT_MAX, 1) == INT_MAX);
    assert(cudatrace_grid_size_for(4 * GIB, 1) == INT_MAX);
    assert(cudatrace_grid_size(UINT64_MAX) == INT_MAX);
}

CASE(the_widest_load_divides) {
    for (uint64_t bytes = 0; bytes < 100; bytes++) {
        unsigned width = 16;
        while (bytes % width)
            width /= 2;
        assert(cudatrace_widest_load(bytes) == width);
        assert(cudatrace_widest_load((4 * GIB) + bytes) == width);
    }
    assert(cudatrace_widest_load(UINT64_MAX) == 1);
}

CASE(rows_share_a_block_by_whole_warps) {
    static const unsigned rows_for[][2] = {{0, 8},   {1, 8},   {64, 8},  {65, 4},  {128, 4},
                                           {129, 2}, {256, 2}, {257, 1}, {512, 1}, {513, 1}};
    for (size_t i = 0; i < sizeof rows_for / sizeof *rows_for; i++)
        assert(cudatrace_rows_per_block(rows_for[i][0], 256) == rows_for[i][1]);
    assert(cudatrace_rows_per_block(1, 1024) == 1024 / CUDATRACE_WARP_SIZE);
    assert(cudatrace_rows_per_block(4 * GIB, 1024) == 1);
    assert(cudatrace_rows_per_block(UINT64_MAX, 1024) == 1);
    assert(cudatrace_rows_per_block(1, 1) == 1 && cudatrace_rows_per_block(1, 0) == 0);
}

CASE(min_and_max_keep_their_types) {
    assert(CUDATRACE_MIN(-1, 0) == -1 && CUDATRACE_MAX(-1, 0) == 0);
    assert(CUDATRACE_MIN(5 * GIB, 6 * GIB) == 5 * GIB && CUDATRACE_MAX(5 * GIB, GIB) == 5 * GIB);
    assert(CUDATRACE_MIN(0.5, 0.25) == 0.25);
    assert(CUDATRACE_MAX(CUDATRACE_MIN(9, 7), CUDATRACE_MIN(3, 8)) == 7);
    assert(isnan(CUDATRACE_MIN(NAN, 1.0F)) && CUDATRACE_MAX(1.0F, NAN) == 1.0F);
}

CASE(min_and_max_evaluate_once) {
    int a = 1, b = 5;
    int least = CUDATRACE_MIN(a++, b++);
    int most = CUDATRACE_MAX(a++, b++);
    assert(least == 1 && most == 6 && a == 3 && b == 7);
}
