/* With the real libraries, whose refusals here need no GPU. */
/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): unknown statuses are tested */
#include "cases.h"

#include <cudatrace/check_cublas.h>
#include <cudatrace/check_curand.h>
#include <cudatrace/check_cusolver.h>
#include <cudatrace/check_nvrtc.h>

static bool last_was(const char *api, int status) {
    return strcmp(last_failure.api, api) == 0 && last_failure.status == status;
}

CASE(cublas) {
    int version = 0;
    assert(CUDATRACE_CHECK_CUBLAS(cublasGetProperty(MAJOR_VERSION, &version)) && version > 0);
    assert(!CUDATRACE_CHECK_CUBLAS(cublasSetStream(NULL, NULL)));
    FAILED_WITH("CUBLAS_STATUS_NOT_INITIALIZED", "");
    assert(last_was("cuBLAS", 1));
    assert(strcmp(cudatrace_cublas_status_name((cublasStatus_t)2), "unknown status") == 0);
}

CASE(cusolver) {
    int version = 0;
    assert(CUDATRACE_CHECK_CUSOLVER(cusolverGetProperty(MAJOR_VERSION, &version)) && version > 0);
    assert(!CUDATRACE_CHECK_CUSOLVER(cusolverGetProperty((libraryPropertyType)3, &version)));
    FAILED_WITH("CUSOLVER_STATUS_INVALID_VALUE", "");
    assert(last_was("cuSOLVER", 3));
    assert(strcmp(cudatrace_cusolver_status_name((cusolverStatus_t)29), "unknown status") == 0);
}

CASE(curand) {
    curandGenerator_t generator;
    float odd[3];
    assert(CUDATRACE_CHECK_CURAND(curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_XORWOW)));
    assert(!CUDATRACE_CHECK_CURAND(curandGenerateNormal(generator, odd, 3, 0, 1)));
    FAILED_WITH("CURAND_STATUS_LENGTH_NOT_MULTIPLE", "");
    assert(last_was("cuRAND", 105));
    assert(strcmp(cudatrace_curand_status_name((curandStatus_t)1), "unknown status") == 0);
    curandDestroyGenerator(generator);
}

CASE(nvrtc) {
    nvrtcProgram program;
    assert(CUDATRACE_CHECK_NVRTC(nvrtcCreateProgram(&program, "(", "a.cu", 0, NULL, NULL)));
    assert(!CUDATRACE_CHECK_NVRTC(nvrtcCompileProgram(program, 0, NULL)));
    FAILED_WITH("NVRTC_ERROR_COMPILATION", "");
    assert(last_was("NVRTC", 6));
    assert(strcmp(cudatrace_nvrtc_status_name((nvrtcResult)31), "unknown status") == 0);
    nvrtcDestroyProgram(&program);
}
/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */
