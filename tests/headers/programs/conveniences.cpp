#include "cases.h"
#include "noted_ranges.h"

#include <cudatrace/cublas_types.cuh>
#include <cudatrace/cudatrace.cuh>

#include <type_traits>

using cudatrace::cublas_type;
using cudatrace::widest_load_t;

template <typename T, typename Scale>
constexpr bool maps_to(cudaDataType_t data, cudaDataType_t scale, cublasComputeType_t compute) {
    return cublas_type<T>::data_type == data && cublas_type<T>::scale_type == scale &&
           cublas_type<T>::compute_type == compute &&
           std::is_same<typename cublas_type<T>::scale, Scale>::value;
}

CASE(element_types_map_to_cublas) {
    assert((maps_to<float, float>(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F)));
    assert((maps_to<const double, double>(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F)));
    assert((maps_to<__half, float>(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F)));
    assert((maps_to<int8_t, int32_t>(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I)));
    assert((maps_to<uint8_t, int32_t>(CUDA_R_8U, CUDA_R_32I, CUBLAS_COMPUTE_32I)));
    assert((maps_to<int32_t, int32_t>(CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I)));
}

template <typename T, typename Result> constexpr bool multiplies_into(cudaDataType_t result) {
    return cublas_type<T>::result_type == result &&
           std::is_same<typename cublas_type<T>::result, Result>::value;
}

template <typename T> constexpr bool is_factor(typename cublas_type<T>::result *) {
    return true;
}
template <typename T> constexpr bool is_factor(...) {
    return false;
}

CASE(only_the_factors_of_a_product_have_a_result) {
    assert((multiplies_into<float, float>(CUDA_R_32F)));
    assert((multiplies_into<const double, double>(CUDA_R_64F)));
    assert((multiplies_into<__half, __half>(CUDA_R_16F)));
    assert((multiplies_into<int8_t, int32_t>(CUDA_R_32I)));
    assert(is_factor<int8_t>(nullptr) && !is_factor<uint8_t>(nullptr) &&
           !is_factor<int32_t>(nullptr));
}

CASE(tensor_cores_are_allowed_and_conversion_is_not) {
    assert(cudatrace::cublas_math_mode() == CUBLAS_DEFAULT_MATH);
}

CASE_WITH(tensor_cores_can_be_forbidden, "CUDATRACE_ALLOW_TENSOR_CORES=0") {
    assert(cudatrace::cublas_math_mode() == CUBLAS_PEDANTIC_MATH);
}

CASE_WITH(conversion_can_be_allowed, "CUDATRACE_ALLOW_TENSOR_CONVERSION=1") {
    assert(cudatrace::cublas_math_mode() == CUBLAS_TF32_TENSOR_OP_MATH);
}

CASE(load_types_have_the_widest_size_and_alignment) {
    static_assert(sizeof(widest_load_t<0>) == 16 && alignof(widest_load_t<4 * GIB>) == 16, "");
    static_assert(sizeof(widest_load_t<1>) == 1 && sizeof(widest_load_t<6>) == 2, "");
    static_assert(sizeof(widest_load_t<12>) == 4 && sizeof(widest_load_t<4 * GIB + 8>) == 8, "");
    for (uint64_t bytes = 0; bytes < 40; bytes++) {
        size_t sizes = 0;
        cudatrace::with_widest_load(bytes, [&](auto load) { sizes += sizeof load; });
        assert(sizes == cudatrace_widest_load(bytes));
    }
}

CASE(min_and_max_are_constant_expressions) {
    static_assert(cudatrace::min(-1, 0) == -1 && cudatrace::max(5 * GIB, GIB) == 5 * GIB, "");
    assert(cudatrace::min(2.5, 1.5) == 1.5 && cudatrace::max(1, 1) == 1);
}

CASE_WITH(scopes_end_with_an_exception, "STANDIN_DEVICES=3") {
    try {
        cudatrace::device_scope outer(1);
        cudatrace::range_scope named("class");
        assert(cudatrace_get_device() == 1);
        CUDATRACE_DEVICE_SCOPE(2);
        CUDATRACE_RANGE_SCOPE("macro");
        throw cudatrace_get_device();
    } catch (int inside) {
        assert(inside == 2);
    }
    assert(cudatrace_get_device() == 0 && strcmp(ranges, "(class(macro))") == 0);
}

CASE(a_scope_object_fails_at_its_own_line) {
    cudatrace::device_scope scope(-1);
    FAILED_WITH("cudaErrorInvalidDevice", "device -1 requested");
}

CASE(a_handler_may_throw) {
    int status = 0;
    cudatrace_set_handler([](const cudatrace_failure *failure) { throw failure->status; });
    try {
        cudatrace_alloc(char, 4096 * GIB);
    } catch (int thrown) {
        status = thrown;
    }
    assert(status == cudaErrorMemoryAllocation);
}

template <int A, int B> static cudaError_t difference() {
    return cudaError_t(A - B);
}

CASE(a_checked_call_may_hold_commas) {
    bool held = CUDATRACE_CHECK(difference<2, 2>());
    assert(held);
}
