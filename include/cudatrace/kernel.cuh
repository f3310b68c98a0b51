/* For writing kernels. A host compiler gets all but the thread functions. */
#ifndef CUDATRACE_KERNEL_CUH
#define CUDATRACE_KERNEL_CUH

#include "sizes.h"

#include <vector_types.h>

/* Before a loop. Host compilers do not know the pragma. */
#ifdef __CUDA_ARCH__
#define CUDATRACE_UNROLL _Pragma("unroll")
#define CUDATRACE_NO_UNROLL _Pragma("unroll 1")
#else
#define CUDATRACE_UNROLL
#define CUDATRACE_NO_UNROLL
#endif

#ifdef __CUDACC__
/* Distinct for each thread of a grid of any shape, and below cudatrace_thread_count(). */
CUDATRACE_DETAIL_FUNCTION __device__ uint64_t cudatrace_thread_index() {
    uint64_t block = (((uint64_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x) + blockIdx.x;
    unsigned thread = ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x) + threadIdx.x;
    return (block * (blockDim.x * blockDim.y * blockDim.z)) + thread;
}

CUDATRACE_DETAIL_FUNCTION __device__ uint64_t cudatrace_thread_count() {
    return (uint64_t)gridDim.x * gridDim.y * gridDim.z * (blockDim.x * blockDim.y * blockDim.z);
}
#endif

namespace cudatrace {

/* Unlike std::min and std::max, these work in device code without a compiler flag. */
template <typename T> CUDATRACE_HOST_DEVICE constexpr T min(T a, T b) {
    return b < a ? b : a;
}

template <typename T> CUDATRACE_HOST_DEVICE constexpr T max(T a, T b) {
    return a < b ? b : a;
}

namespace detail {
template <uint64_t Width> struct load;
template <> struct load<1> {
    using type = uint8_t;
};
template <> struct load<2> {
    using type = uint16_t;
};
template <> struct load<4> {
    using type = uint32_t;
};
template <> struct load<8> {
    using type = uint64_t;
};
template <> struct load<16> {
    using type = uint4;
};
} // namespace detail

/* The type whose size is cudatrace_widest_load(Bytes). */
template <uint64_t Bytes>
using widest_load_t = typename detail::load<CUDATRACE_DETAIL_WIDEST_LOAD(Bytes)>::type;

/* For a byte count that is known only at run time: calls `use` with a value of that type. */
template <typename Function> void with_widest_load(uint64_t bytes, Function &&use) {
    switch (cudatrace_widest_load(bytes)) {
    case 16:
        use(widest_load_t<16>());
        break;
    case 8:
        use(widest_load_t<8>());
        break;
    case 4:
        use(widest_load_t<4>());
        break;
    case 2:
        use(widest_load_t<2>());
        break;
    default:
        use(widest_load_t<1>());
    }
}

} // namespace cudatrace

#endif
