/* Finding, choosing and switching devices. */
#ifndef CUDATRACE_DEVICE_H
#define CUDATRACE_DEVICE_H

#include "check.h"

/* 0 without a driver or a device, which is no failure. */
#define cudatrace_device_count() \
    cudatrace_detail_device_count(CUDATRACE_DETAIL_HERE("cudatrace_device_count()"))

/* These two give -1 after a failure. Choosing does not switch. */
#define cudatrace_get_device() \
    cudatrace_detail_get_device(CUDATRACE_DETAIL_HERE("cudatrace_get_device()"))
#define cudatrace_choose_device(wanted)    \
    cudatrace_detail_choose_device(wanted, \
                                   CUDATRACE_DETAIL_HERE("cudatrace_choose_device(" #wanted ")"))

#define cudatrace_set_device(device) \
    cudatrace_detail_set_device(device, CUDATRACE_DETAIL_HERE("cudatrace_set_device(" #device ")"))
#define cudatrace_synchronize() CUDATRACE_CHECK(cudaDeviceSynchronize())
#define cudatrace_reset_device() CUDATRACE_CHECK(cudaDeviceReset())

/* Of the current device, and all its processes. All zero after a failure. */
#define cudatrace_get_memory_info() \
    cudatrace_detail_memory_info(CUDATRACE_DETAIL_HERE("cudatrace_get_memory_info()"))

struct cudatrace_memory_info {
    uint64_t free_bytes, used_bytes, total_bytes;
};

/* Makes `device` current until the enclosing block ends, by whatever path. */
#define CUDATRACE_DEVICE_SCOPE(device)                                    \
    struct cudatrace_detail_device_scope CUDATRACE_DETAIL_UNIQUE          \
        __attribute__((cleanup(cudatrace_detail_leave_device), unused)) = \
            cudatrace_detail_enter_device(                                \
                device, CUDATRACE_DETAIL_HERE("CUDATRACE_DEVICE_SCOPE(" #device ")"))

CUDATRACE_DETAIL_FUNCTION cudaError_t cudatrace_detail_count_devices(int *count) {
    /* With no driver this call succeeds, where counting would fail and show in a trace. */
    int driver_version = 0;
    *count = 0;
    if (cudaDriverGetVersion(&driver_version) == cudaSuccess && driver_version == 0)
        return cudaErrorInsufficientDriver;
    cudaError_t status = cudaGetDeviceCount(count);
    if (status != cudaSuccess) {
        *count = 0;
        (void)cudaGetLastError(); /* or the program's next check would find it */
    }
    return status;
}

/* Never fails. */
CUDATRACE_DETAIL_FUNCTION bool cudatrace_cuda_available(void) {
    int count = 0;
    return cudatrace_detail_count_devices(&count) == cudaSuccess && count > 0;
}

CUDATRACE_DETAIL_FUNCTION int cudatrace_detail_device_count(struct cudatrace_detail_site site) {
    int count = 0;
    cudaError_t status = cudatrace_detail_count_devices(&count);
    if (status != cudaErrorNoDevice && status != cudaErrorInsufficientDriver &&
        status != cudaErrorStubLibrary)
        (void)cudatrace_detail_check(status, site);
    return count;
}

CUDATRACE_DETAIL_FUNCTION int cudatrace_detail_get_device(struct cudatrace_detail_site site) {
    int device = -1;
    return cudatrace_detail_answered(cudaGetDevice(&device), site) ? device : -1;
}

CUDATRACE_DETAIL_FUNCTION int cudatrace_detail_choose_device(const struct cudaDeviceProp *wanted,
                                                             struct cudatrace_detail_site site) {
    int device = -1;
    return cudatrace_detail_answered(cudaChooseDevice(&device, wanted), site) ? device : -1;
}

/* Checks a call that was given `device`. */
CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_check_device(cudaError_t status, int device,
                                                             struct cudatrace_detail_site site) {
    int count = 0;
    if (!CUDATRACE_DETAIL_CHECKING || status != cudaErrorInvalidDevice ||
        cudaGetDeviceCount(&count) != cudaSuccess || (device >= 0 && device < count))
        return cudatrace_detail_check(status, site);
    char message[80];
    (void)snprintf(message, sizeof message, "device %d requested; valid: 0 to %d", device,
                   count - 1);
    return cudatrace_detail_check_with(status, message, site);
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_set_device(int device,
                                                           struct cudatrace_detail_site site) {
    return cudatrace_detail_check_device(cudaSetDevice(device), device, site);
}

CUDATRACE_DETAIL_FUNCTION struct cudatrace_memory_info
cudatrace_detail_memory_info(struct cudatrace_detail_site site) {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    if (!cudatrace_detail_answered(cudaMemGetInfo(&free_bytes, &total_bytes), site))
        free_bytes = total_bytes = 0;
    struct cudatrace_memory_info info = {free_bytes, total_bytes - free_bytes, total_bytes};
    return info;
}

struct cudatrace_detail_device_scope {
    int previous; /* -1: CUDA does not work, and there is nothing to restore */
    struct cudatrace_detail_site site;
};

CUDATRACE_DETAIL_FUNCTION struct cudatrace_detail_device_scope
cudatrace_detail_enter_device(int device, struct cudatrace_detail_site site) {
    struct cudatrace_detail_device_scope scope = {cudatrace_detail_get_device(site), site};
    if (scope.previous >= 0 && scope.previous != device)
        (void)cudatrace_detail_set_device(device, site);
    return scope;
}

CUDATRACE_DETAIL_FUNCTION void
cudatrace_detail_leave_device(const struct cudatrace_detail_device_scope *scope) {
    /* Ask again: the block may have switched devices itself. */
    if (scope->previous >= 0 && cudatrace_detail_get_device(scope->site) != scope->previous)
        (void)cudatrace_detail_set_device(scope->previous, scope->site);
}

#endif
