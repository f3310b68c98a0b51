/* Device memory by type and element count. Every argument is evaluated once. */
#ifndef CUDATRACE_MEMORY_H
#define CUDATRACE_MEMORY_H

#include "check.h"

#include <string.h>

/* These four give NULL for no elements, and after a failure, which leaves nothing allocated.
 * The contents are ready for any stream when they return. */
#define cudatrace_alloc(type, count)             \
    ((__typeof__(type) *)cudatrace_detail_alloc( \
        count, sizeof(type), CUDATRACE_DETAIL_HERE("cudatrace_alloc(" #type ", " #count ")")))

#define cudatrace_alloc_upload(type, host, count)                                   \
    ((__typeof__(type) *)cudatrace_detail_alloc_upload(                             \
        host, count, CUDATRACE_DETAIL_ELEMENT_SIZE((__typeof__(type) *)NULL, host), \
        CUDATRACE_DETAIL_HERE("cudatrace_alloc_upload(" #type ", " #host ", " #count ")")))

/* The last argument is the value of every element. */
#define cudatrace_alloc_fill(type, count, ...)                                                \
    __extension__({                                                                           \
        const __typeof__(type) cudatrace_detail_value = __VA_ARGS__;                          \
        (__typeof__(type) *)cudatrace_detail_alloc_fill(                                      \
            &cudatrace_detail_value, count, sizeof(type),                                     \
            CUDATRACE_DETAIL_HERE("cudatrace_alloc_fill(" #type ", " #count ", " #__VA_ARGS__ \
                                  ")"));                                                      \
    })

/* The result is host memory: release it with free(). */
#define cudatrace_download_new(type, device, count)                                     \
    ((__typeof__(type) *)cudatrace_detail_download_new(                                 \
        device, count, CUDATRACE_DETAIL_ELEMENT_SIZE((__typeof__(type) *)NULL, device), \
        CUDATRACE_DETAIL_HERE("cudatrace_download_new(" #type ", " #device ", " #count ")")))

/* These give true on success, and wait as much as cudaMemcpy and cudaMemset do. */
#define cudatrace_upload(device, host, count)                                                     \
    cudatrace_detail_copy(                                                                        \
        device, host, count, CUDATRACE_DETAIL_ELEMENT_SIZE(device, host), cudaMemcpyHostToDevice, \
        CUDATRACE_DETAIL_HERE("cudatrace_upload(" #device ", " #host ", " #count ")"))

#define cudatrace_download(host, device, count)                                                   \
    cudatrace_detail_copy(                                                                        \
        host, device, count, CUDATRACE_DETAIL_ELEMENT_SIZE(host, device), cudaMemcpyDeviceToHost, \
        CUDATRACE_DETAIL_HERE("cudatrace_download(" #host ", " #device ", " #count ")"))

#define cudatrace_copy(to, from, count)                                             \
    cudatrace_detail_copy(to, from, count, CUDATRACE_DETAIL_ELEMENT_SIZE(to, from), \
                          cudaMemcpyDeviceToDevice,                                 \
                          CUDATRACE_DETAIL_HERE("cudatrace_copy(" #to ", " #from ", " #count ")"))

#define cudatrace_memset(device, byte, count)  \
    cudatrace_detail_memset(                   \
        device, byte, count, sizeof *(device), \
        CUDATRACE_DETAIL_HERE("cudatrace_memset(" #device ", " #byte ", " #count ")"))

#define cudatrace_free(device) \
    cudatrace_detail_free(device, CUDATRACE_DETAIL_HERE("cudatrace_free(" #device ")"))

/* Subtracting pointers to different types does not compile, in C or C++. */
#define CUDATRACE_DETAIL_ELEMENT_SIZE(a, b) ((void)(__typeof__((a) - (b)))0, sizeof *(a))

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_fits(size_t count, size_t size,
                                                     struct cudatrace_detail_site site) {
    size_t bytes = 0;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return true;
    char message[96];
    (void)snprintf(message, sizeof message, "%zu elements of %zu bytes overflow size_t", count,
                   size);
    return cudatrace_detail_check_with(cudaErrorInvalidValue, message, site);
}

CUDATRACE_DETAIL_FUNCTION void cudatrace_detail_refused(cudaError_t status, size_t bytes,
                                                        const char *place,
                                                        struct cudatrace_detail_site site) {
    char message[80];
    (void)snprintf(message, sizeof message, "no room for %zu bytes on the %s", bytes, place);
    (void)cudatrace_detail_check_with(status, status == cudaErrorMemoryAllocation ? message : NULL,
                                      site);
}

CUDATRACE_DETAIL_CREATOR void *cudatrace_detail_alloc(size_t count, size_t size,
                                                      struct cudatrace_detail_site site) {
    void *block = NULL;
    if (count == 0 || !cudatrace_detail_fits(count, size, site))
        return NULL;
    cudaError_t status = cudaMalloc(&block, count * size);
    if (status == cudaSuccess)
        return block;
    cudatrace_detail_refused(status, count * size, "device", site);
    return NULL;
}

/* Gives the new block once its contents have arrived, or frees it. */
CUDATRACE_DETAIL_FUNCTION void *cudatrace_detail_finish(void *block, cudaError_t status,
                                                        struct cudatrace_detail_site site) {
    if (status == cudaSuccess)
        status = cudaStreamSynchronize(NULL);
    if (status == cudaSuccess)
        return block;
    (void)cudaFree(block);
    (void)cudatrace_detail_check(status, site);
    return NULL;
}

CUDATRACE_DETAIL_CREATOR void *cudatrace_detail_alloc_upload(const void *host, size_t count,
                                                             size_t size,
                                                             struct cudatrace_detail_site site) {
    void *block = cudatrace_detail_alloc(count, size, site);
    if (!block)
        return NULL;
    return cudatrace_detail_finish(
        block, cudaMemcpy(block, host, count * size, cudaMemcpyHostToDevice), site);
}

/* C cannot launch a kernel. Send one page of elements, then double what is there. */
CUDATRACE_DETAIL_FUNCTION cudaError_t cudatrace_detail_fill(char *block, size_t bytes,
                                                            const unsigned char *value,
                                                            size_t size) {
    if (memcmp(value, value + 1, size - 1) == 0)
        return cudaMemset(block, *value, bytes);
    unsigned char page[4096];
    size_t filled = 0;
    for (; filled < bytes && filled + size <= sizeof page; filled += size)
        memcpy(page + filled, value, size);
    const unsigned char *seed = filled ? page : value;
    filled = filled ? filled : size;
    cudaError_t status = cudaMemcpy(block, seed, filled, cudaMemcpyHostToDevice);
    while (status == cudaSuccess && filled < bytes) {
        size_t step = filled < bytes - filled ? filled : bytes - filled;
        status = cudaMemcpy(block + filled, block, step, cudaMemcpyDeviceToDevice);
        filled += step;
    }
    return status;
}

CUDATRACE_DETAIL_CREATOR void *cudatrace_detail_alloc_fill(const void *value, size_t count,
                                                           size_t size,
                                                           struct cudatrace_detail_site site) {
    char *block = (char *)cudatrace_detail_alloc(count, size, site);
    if (!block)
        return NULL;
    return cudatrace_detail_finish(
        block, cudatrace_detail_fill(block, count * size, (const unsigned char *)value, size),
        site);
}

CUDATRACE_DETAIL_FUNCTION void *cudatrace_detail_download_new(const void *device, size_t count,
                                                              size_t size,
                                                              struct cudatrace_detail_site site) {
    if (count == 0 || !cudatrace_detail_fits(count, size, site))
        return NULL;
    void *host = count * size <= (size_t)PTRDIFF_MAX ? malloc(count * size) : NULL;
    if (!host) {
        cudatrace_detail_refused(cudaErrorMemoryAllocation, count * size, "host", site);
        return NULL;
    }
    cudaError_t status = cudaMemcpy(host, device, count * size, cudaMemcpyDeviceToHost);
    if (status == cudaSuccess)
        return host;
    free(host);
    (void)cudatrace_detail_check(status, site);
    return NULL;
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_copy(void *to, const void *from, size_t count,
                                                     size_t size, enum cudaMemcpyKind kind,
                                                     struct cudatrace_detail_site site) {
    return count == 0 || (cudatrace_detail_fits(count, size, site) &&
                          cudatrace_detail_check(cudaMemcpy(to, from, count * size, kind), site));
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_memset(void *device, int byte, size_t count,
                                                       size_t size,
                                                       struct cudatrace_detail_site site) {
    return count == 0 || (cudatrace_detail_fits(count, size, site) &&
                          cudatrace_detail_check(cudaMemset(device, byte, count * size), site));
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_free(void *device,
                                                     struct cudatrace_detail_site site) {
    /* cudaFree(NULL) would start the runtime, and fail without a driver. */
    return !device || cudatrace_detail_check(cudaFree(device), site);
}

#endif
