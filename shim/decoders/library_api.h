/* The few library functions that have decoders, with their handles as plain pointers, so that
 * building the shim needs no library's headers. */
#pragma once

typedef int handle_create(void **handle);
typedef int generator_create(void **generator, int type);
typedef int handle_destroy(void *handle);

handle_create cublasCreate_v2, cublasLtCreate, cublasXtCreate, cusolverDnCreate, cusolverSpCreate;
generator_create curandCreateGenerator, curandCreateGeneratorHost;
handle_destroy cublasDestroy_v2, cublasLtDestroy, cublasXtDestroy, cusolverDnDestroy,
    cusolverSpDestroy, curandDestroyGenerator;
