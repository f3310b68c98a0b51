/* Finding the driver, shutting down, and the last error. */
#include "entry.h"

#include "../statuses.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>

struct driver_table legacy_driver, per_thread_driver;
const struct private_table *private_table;
int device_count;

static atomic_bool started, unloading;
static int start_status;
static _Thread_local cudaError_t last_error;

typedef __typeof__(cuGetProcAddress) lookup_function;
static lookup_function *lookup;

static void fill(struct driver_table *table, cuuint64_t flags) {
    static const struct {
        const char *symbol;
        size_t offset;
    } wanted[] = {
#define USES(name) {#name, offsetof(struct driver_table, name)},
#include "driver.def"
    };
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(wanted[i].symbol, "_"), wanted[i].symbol);
        lookup(name, (void **)((char *)table + wanted[i].offset), CUDA_VERSION, flags, NULL);
    }
}

static void shut_down(void) {
    unloading = true;
    contexts_release();
}

/* The real runtime's first queries: an empty name, then the lookup function in both its forms. */
static int find_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW), *unused;
    lookup = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (!lookup)
        return cudaErrorInsufficientDriver;
    lookup("", &unused, 0, 0, NULL);
    lookup("cuGetProcAddress", &unused, 11030, 0, NULL);
    if (lookup("cuGetProcAddress", (void **)&lookup, CUDA_VERSION, 0, NULL) != CUDA_SUCCESS)
        return cudaErrorInsufficientDriver;
    fill(&legacy_driver, CU_GET_PROC_ADDRESS_DEFAULT);
    fill(&per_thread_driver, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    TRY(driver.cuInit(0));
    TRY(driver.cuGetExportTable((const void **)&private_table, &(CUuuid){{0}}));
    FORWARD(cuDeviceGetCount, &device_count);
}

static void start(void) {
    start_status = find_driver();
    atexit(shut_down);
    started = true;
}

int entry_begin(enum need need) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (need == NEED_NOTHING)
        return cudaSuccess;
    if (!started)
        pthread_once(&once, start);
    if (unloading)
        return cudaErrorCudartUnloading;
    return start_status || need == NEED_DRIVER ? start_status : contexts_make_current();
}

cudaError_t entry_end(int status) {
    if (status != cudaSuccess && status != cudaErrorNotReady)
        last_error = (cudaError_t)status;
    return (cudaError_t)status;
}

cudaError_t cudaGetLastError(void) {
    ENTER(NEED_DRIVER);
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

cudaError_t cudaPeekAtLastError(void) {
    ENTER(NEED_DRIVER);
    return last_error;
}

const char *cudaGetErrorName(cudaError_t error) {
    const char *name = status_name_of_runtime((int)error);
    return name ? name : "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error) {
    return status_name_of_runtime((int)error) ? status_text((int)error) : "unrecognized error code";
}

cudaError_t cudaDriverGetVersion(int *version) {
    ENTER(NEED_NOTHING);
    entry_begin(NEED_DRIVER);
    if (!driver.cuDriverGetVersion)
        ANSWER(version, 0);
    FORWARD(cuDriverGetVersion, version);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *result) {
    ENTER(NEED_DRIVER);
    return entry_end((int)lookup(symbol, function, (int)version, flags, (void *)result));
}
