/* What cuBLAS's Ex functions need to know about an element type. */
#ifndef CUDATRACE_CUBLAS_TYPES_CUH
#define CUDATRACE_CUBLAS_TYPES_CUH

#include "check_cublas.h"
#include "tensor_policy.h"

#include <cuda_fp16.h>

namespace cudatrace {

namespace detail {
template <cudaDataType_t Data, typename Scale, cudaDataType_t ScaleType,
          cublasComputeType_t Compute>
struct cublas_row {
    using scale = Scale; /* of alpha and beta */
    static constexpr cudaDataType_t data_type = Data;
    static constexpr cudaDataType_t scale_type = ScaleType;
    static constexpr cublasComputeType_t compute_type = Compute;
};
/* For the types that cublasGemmEx takes as factors. */
template <typename Result, cudaDataType_t ResultType> struct cublas_product {
    using result = Result;
    static constexpr cudaDataType_t result_type = ResultType;
};
} // namespace detail

template <typename T> struct cublas_type;
template <typename T> struct cublas_type<const T> : cublas_type<T> {};
template <>
struct cublas_type<float> : detail::cublas_row<CUDA_R_32F, float, CUDA_R_32F, CUBLAS_COMPUTE_32F>,
                            detail::cublas_product<float, CUDA_R_32F> {};
template <>
struct cublas_type<double> : detail::cublas_row<CUDA_R_64F, double, CUDA_R_64F, CUBLAS_COMPUTE_64F>,
                             detail::cublas_product<double, CUDA_R_64F> {};
/* The narrow types are summed in 32 bits. */
template <>
struct cublas_type<__half> : detail::cublas_row<CUDA_R_16F, float, CUDA_R_32F, CUBLAS_COMPUTE_32F>,
                             detail::cublas_product<__half, CUDA_R_16F> {};
template <>
struct cublas_type<int8_t> : detail::cublas_row<CUDA_R_8I, int32_t, CUDA_R_32I, CUBLAS_COMPUTE_32I>,
                             detail::cublas_product<int32_t, CUDA_R_32I> {};
/* cublasGemmEx refuses these two as factors, so they have no result. */
template <>
struct cublas_type<uint8_t>
    : detail::cublas_row<CUDA_R_8U, int32_t, CUDA_R_32I, CUBLAS_COMPUTE_32I> {};
template <>
struct cublas_type<int32_t>
    : detail::cublas_row<CUDA_R_32I, int32_t, CUDA_R_32I, CUBLAS_COMPUTE_32I> {};

/* The tensor-core policy, for cublasSetMathMode. */
CUDATRACE_DETAIL_FUNCTION cublasMath_t cublas_math_mode() {
    if (!cudatrace_tensor_cores_allowed())
        return CUBLAS_PEDANTIC_MATH;
    return cudatrace_tensor_conversion_allowed() ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
}

} // namespace cudatrace

#endif
