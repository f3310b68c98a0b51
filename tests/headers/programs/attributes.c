#include "cases.h"

#include <cuda_runtime_api.h>
#include <limits.h>
#include <pthread.h>

/* Counts the questions, and can pretend that device N has the architecture 50 + N. */
static int questions;
static bool is_pretending;

static cudaError_t get_attribute(int *value, enum cudaDeviceAttr attribute, int device) {
    __atomic_fetch_add(&questions, 1, __ATOMIC_RELAXED);
    cudaError_t status = cudaDeviceGetAttribute(value, attribute, device);
    if (is_pretending && attribute == cudaDevAttrComputeCapabilityMajor)
        *value = 5 + (device / 10);
    if (is_pretending && attribute == cudaDevAttrComputeCapabilityMinor)
        *value = device % 10;
    if (is_pretending && attribute == cudaDevAttrCooperativeLaunch)
        *value = device >= 10;
    return status;
}

#define cudaDeviceGetAttribute get_attribute
#include <cudatrace/attributes.h>

CASE(attributes_agree_with_the_properties) {
    struct cudaDeviceProp p;
    CUDATRACE_CHECK(cudaGetDeviceProperties(&p, 0));
    assert(cudatrace_compute_major(0) == p.major && cudatrace_compute_minor(0) == p.minor);
    assert(cudatrace_sm_architecture(0) == (10 * p.major) + p.minor);
    assert(cudatrace_multiprocessor_count(0) == p.multiProcessorCount);
    assert(cudatrace_resident_threads(0) == p.multiProcessorCount * p.maxThreadsPerMultiProcessor);
    assert(cudatrace_l2_cache_bytes(0) == p.l2CacheSize);
    assert(cudatrace_max_texture_1d(0) == p.maxTexture1D);
    assert(cudatrace_max_texture_1d_linear(0) > p.maxTexture1D);
    assert(cudatrace_shared_bytes_per_block(0) == (int)p.sharedMemPerBlock);
    assert(cudatrace_shared_bytes_per_multiprocessor(0) == (int)p.sharedMemPerMultiprocessor);
    assert(cudatrace_supports_cooperative_launch(0) == (p.cooperativeLaunch != 0));
}

CASE(an_answer_is_asked_for_once_even_if_it_is_zero) {
    is_pretending = true;
    for (int again = 0; again < 3; again++)
        assert(cudatrace_compute_minor(0) == 0 && cudatrace_sm_architecture(0) == 50);
    assert(questions == 2);
}

CASE_WITH(support_starts_at_the_right_architecture, "STANDIN_DEVICES=64") {
    is_pretending = true;
    assert(!cudatrace_supports_float16(2) && cudatrace_supports_float16(3));
    assert(cudatrace_supports_float16(10));
    assert(!cudatrace_supports_tensor_cores(19) && cudatrace_supports_tensor_cores(20));
    assert(cudatrace_sm_architecture(50) == 100 && cudatrace_supports_tensor_cores(50));
    assert(!cudatrace_supports_cooperative_launch(9) && cudatrace_supports_cooperative_launch(10));
}

CASE(a_negative_device_supports_nothing) {
    assert(!cudatrace_supports_float16(-1) && !cudatrace_supports_tensor_cores(INT_MIN));
    assert(!cudatrace_supports_cooperative_launch(-1) && questions == 0);
}

CASE(a_bad_device_fails_every_time) {
    const int bad[] = {-1, INT_MIN, INT_MAX, cudatrace_device_count(), cudatrace_device_count()};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        assert(cudatrace_sm_architecture(bad[i]) == -1);
        FAILED_WITH("cudaErrorInvalidDevice", "valid: 0 to ");
        assert(cudatrace_resident_threads(bad[i]) == -1);
        FAILED_WITH("cudaErrorInvalidDevice", "valid: 0 to ");
    }
    assert(!cudatrace_supports_float16(INT_MAX));
    FAILED_WITH("cudaErrorInvalidDevice", "valid: 0 to ");
}

CASE_WITH(a_device_beyond_the_cache_is_refused, "STANDIN_DEVICES=70") {
    assert(cudatrace_compute_major(CUDATRACE_MAX_DEVICES - 1) == 9);
    assert(cudatrace_compute_major(CUDATRACE_MAX_DEVICES) == -1);
    FAILED_WITH("cudaErrorInvalidDevice", "the attribute cache holds devices 0 to 63");
}

static void *ask_about_all(void *barrier) {
    pthread_barrier_wait((pthread_barrier_t *)barrier);
    for (int device = 0; device < CUDATRACE_MAX_DEVICES; device++)
        assert(cudatrace_sm_architecture(device) == 50 + device);
    return NULL;
}

CASE_WITH(threads_fill_the_cache_together, "STANDIN_DEVICES=64") {
    enum { THREADS = 8 };
    pthread_t threads[THREADS];
    pthread_barrier_t barrier;
    is_pretending = true;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, ask_about_all, &barrier);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
