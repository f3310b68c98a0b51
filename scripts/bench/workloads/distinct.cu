// These kernels have a module of their own, which no other work has to load.
#include "kernels.h"

#include <utility>

template <int number> __global__ void distinct() {}

template <int... numbers>
static void launch_all(cudaStream_t stream, long count, std::integer_sequence<int, numbers...>) {
    static void (*const kernels[])() = {distinct<numbers>...};
    for (long i = 0; i < count; i++)
        kernels[i % DISTINCT_KERNELS]<<<1, 1, 0, stream>>>();
}

void launch_distinct(cudaStream_t stream, long count) {
    launch_all(stream, count, std::make_integer_sequence<int, DISTINCT_KERNELS>());
}
