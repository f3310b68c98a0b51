/* What the assembly stubs and the C code must agree on. */
#pragma once

#define HOOK_SIZE 16
#define HOOK_SHORT_PATH_OFFSET 8
#define BOUND_HOOK_COUNT 8192

/* The symbol versions that each API's library has, newer first. exports.map repeats them. */
#define API_VERSION_COUNT 2
#define DRIVER_VERSIONS "", ""
#define RUNTIME_VERSIONS "libcudart.so.13", "libcudart.so.12"
#define CUBLAS_VERSIONS "libcublas.so.13", "libcublas.so.12"
#define CUBLASLT_VERSIONS "libcublasLt.so.13", "libcublasLt.so.12"
#define CUSOLVER_VERSIONS "libcusolver.so.12", "libcusolver.so.11"
#define CURAND_VERSIONS "libcurand.so.10", ""
#define NVRTC_VERSIONS "libnvrtc.so.13", "libnvrtc.so.12"
