/* Device attributes, asked of CUDA once and then read without a lock. */
#ifndef CUDATRACE_ATTRIBUTES_H
#define CUDATRACE_ATTRIBUTES_H

#include "device.h"

#define CUDATRACE_MAX_DEVICES 64

/* Each gives -1 after a failure. */
#define cudatrace_compute_major(device)                                   \
    cudatrace_detail_attribute(cudaDevAttrComputeCapabilityMajor, device, \
                               CUDATRACE_DETAIL_HERE("cudatrace_compute_major(" #device ")"))
#define cudatrace_compute_minor(device)                                   \
    cudatrace_detail_attribute(cudaDevAttrComputeCapabilityMinor, device, \
                               CUDATRACE_DETAIL_HERE("cudatrace_compute_minor(" #device ")"))
#define cudatrace_multiprocessor_count(device)  \
    cudatrace_detail_attribute(                 \
        cudaDevAttrMultiProcessorCount, device, \
        CUDATRACE_DETAIL_HERE("cudatrace_multiprocessor_count(" #device ")"))
#define cudatrace_l2_cache_bytes(device)                       \
    cudatrace_detail_attribute(cudaDevAttrL2CacheSize, device, \
                               CUDATRACE_DETAIL_HERE("cudatrace_l2_cache_bytes(" #device ")"))
#define cudatrace_max_texture_1d(device)                             \
    cudatrace_detail_attribute(cudaDevAttrMaxTexture1DWidth, device, \
                               CUDATRACE_DETAIL_HERE("cudatrace_max_texture_1d(" #device ")"))
#define cudatrace_max_texture_1d_linear(device)     \
    cudatrace_detail_attribute(                     \
        cudaDevAttrMaxTexture1DLinearWidth, device, \
        CUDATRACE_DETAIL_HERE("cudatrace_max_texture_1d_linear(" #device ")"))
#define cudatrace_shared_bytes_per_block(device)    \
    cudatrace_detail_attribute(                     \
        cudaDevAttrMaxSharedMemoryPerBlock, device, \
        CUDATRACE_DETAIL_HERE("cudatrace_shared_bytes_per_block(" #device ")"))
#define cudatrace_shared_bytes_per_multiprocessor(device)    \
    cudatrace_detail_attribute(                              \
        cudaDevAttrMaxSharedMemoryPerMultiprocessor, device, \
        CUDATRACE_DETAIL_HERE("cudatrace_shared_bytes_per_multiprocessor(" #device ")"))
/* 90 for compute capability 9.0. */
#define cudatrace_sm_architecture(device) \
    cudatrace_detail_sm_architecture(     \
        device, CUDATRACE_DETAIL_HERE("cudatrace_sm_architecture(" #device ")"))
/* How many threads the whole GPU holds at once. */
#define cudatrace_resident_threads(device) \
    cudatrace_detail_resident_threads(     \
        device, CUDATRACE_DETAIL_HERE("cudatrace_resident_threads(" #device ")"))

/* Each is false after a failure, and for a negative device, which often stands for the CPU. */
#define cudatrace_supports_cooperative_launch(device) \
    cudatrace_detail_supports_cooperative_launch(     \
        device, CUDATRACE_DETAIL_HERE("cudatrace_supports_cooperative_launch(" #device ")"))
#define cudatrace_supports_float16(device)   \
    cudatrace_detail_is_at_least(53, device, \
                                 CUDATRACE_DETAIL_HERE("cudatrace_supports_float16(" #device ")"))
#define cudatrace_supports_tensor_cores(device) \
    cudatrace_detail_is_at_least(               \
        70, device, CUDATRACE_DETAIL_HERE("cudatrace_supports_tensor_cores(" #device ")"))

/* Above every attribute that is asked for here. Untouched pages of the cache cost nothing. */
#define CUDATRACE_DETAIL_ATTRIBUTES 128

#ifdef __cplusplus
extern "C" {
#endif
/* The value plus one; 0 is "not asked yet". Threads that race store the same answer. */
CUDATRACE_DETAIL_SHARED(
    "hidden",
    unsigned cudatrace_detail_attributes[CUDATRACE_MAX_DEVICES][CUDATRACE_DETAIL_ATTRIBUTES]);
#ifdef __cplusplus
}
#endif

CUDATRACE_DETAIL_FUNCTION int cudatrace_detail_attribute(enum cudaDeviceAttr attribute, int device,
                                                         struct cudatrace_detail_site site) {
    unsigned *slot = device >= 0 && device < CUDATRACE_MAX_DEVICES
                         ? &cudatrace_detail_attributes[device][attribute]
                         : NULL;
    unsigned known = slot ? __atomic_load_n(slot, __ATOMIC_RELAXED) : 0;
    if (known)
        return (int)(known - 1);

    int value = 0;
    cudaError_t status = cudaDeviceGetAttribute(&value, attribute, device);
    if (status != cudaSuccess) {
        (void)cudatrace_detail_check_device(status, device, site);
        return -1;
    }
    if (!slot) {
        char message[96];
        (void)snprintf(message, sizeof message,
                       "device %d requested; the attribute cache holds devices 0 to %d", device,
                       CUDATRACE_MAX_DEVICES - 1);
        (void)cudatrace_detail_check_with(cudaErrorInvalidDevice, message, site);
        return -1;
    }
    __atomic_store_n(slot, (unsigned)value + 1, __ATOMIC_RELAXED);
    return value;
}

CUDATRACE_DETAIL_FUNCTION int cudatrace_detail_sm_architecture(int device,
                                                               struct cudatrace_detail_site site) {
    int major = cudatrace_detail_attribute(cudaDevAttrComputeCapabilityMajor, device, site);
    if (major < 0)
        return -1;
    int minor = cudatrace_detail_attribute(cudaDevAttrComputeCapabilityMinor, device, site);
    return minor < 0 ? -1 : (10 * major) + minor;
}

CUDATRACE_DETAIL_FUNCTION int cudatrace_detail_resident_threads(int device,
                                                                struct cudatrace_detail_site site) {
    int count = cudatrace_detail_attribute(cudaDevAttrMultiProcessorCount, device, site);
    if (count < 0)
        return -1;
    int each = cudatrace_detail_attribute(cudaDevAttrMaxThreadsPerMultiProcessor, device, site);
    return each < 0 ? -1 : count * each;
}

CUDATRACE_DETAIL_FUNCTION bool
cudatrace_detail_supports_cooperative_launch(int device, struct cudatrace_detail_site site) {
    return device >= 0 &&
           cudatrace_detail_attribute(cudaDevAttrCooperativeLaunch, device, site) > 0;
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_is_at_least(int architecture, int device,
                                                            struct cudatrace_detail_site site) {
    return device >= 0 && cudatrace_detail_sm_architecture(device, site) >= architecture;
}

#endif
