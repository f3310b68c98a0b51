/* Devices and their primary contexts. */
#include "entry.h"

#include <pthread.h>

static pthread_mutex_t retaining = PTHREAD_MUTEX_INITIALIZER;
static CUcontext retained[MOST_DEVICES];

static int check_device(int device) {
    if (device >= 0 && device < device_count)
        return cudaSuccess;
    private_table->log("Simulated: device %d was requested, and the valid range is 0 to %d", device,
                       device_count - 1);
    return cudaErrorInvalidDevice;
}

static int retain_if_inactive(int device) {
    unsigned flags;
    int active;
    TRY(driver.cuDevicePrimaryCtxGetState(device, &flags, &active));
    if (retained[device] && active)
        return cudaSuccess;
    if (retained[device])
        driver.cuDevicePrimaryCtxRelease(device);
    retained[device] = NULL;
    FORWARD(cuDevicePrimaryCtxRetain, &retained[device], device);
}

int context_of_device(int device, CUcontext *context) {
    TRY(check_device(device));
    pthread_mutex_lock(&retaining);
    int status = retain_if_inactive(device);
    *context = retained[device];
    pthread_mutex_unlock(&retaining);
    return status;
}

static int use_device(int device) {
    CUcontext context = NULL;
    TRY(context_of_device(device, &context));
    FORWARD(cuCtxSetCurrent, context);
}

int contexts_make_current(void) {
    struct current_context current = private_table->current();
    return current.handle && (current.alive || !current.primary) ? cudaSuccess
                                                                 : use_device(current.device);
}

void contexts_release(void) {
    for (int device = 0; device < device_count; device++)
        if (retained[device])
            driver.cuDevicePrimaryCtxRelease(device);
}

cudaError_t cudaGetDeviceCount(int *count) {
    ENTER(NEED_DRIVER);
    ANSWER(count, device_count);
}

cudaError_t cudaSetDevice(int device) {
    ENTER(NEED_DRIVER);
    return entry_end(use_device(device));
}

/* Before there is a context, this provokes a failure in the driver and handles it. */
cudaError_t cudaGetDevice(int *device) {
    ENTER(NEED_DRIVER);
    int found = 0, status = driver.cuCtxGetDevice_v2(&found, NULL);
    TRY(status == CUDA_ERROR_INVALID_CONTEXT ? cudaSuccess : status);
    ANSWER(device, found);
}

cudaError_t cudaChooseDevice(int *device, const struct cudaDeviceProp *request) {
    ENTER(NEED_DRIVER);
    VALID(request);
    ANSWER(device, 0);
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
    ENTER(NEED_DRIVER);
    FORWARD(cuDevicePrimaryCtxSetFlags, private_table->current().device, flags);
}

cudaError_t cudaDeviceReset(void) {
    ENTER(NEED_DRIVER);
    struct current_context current = private_table->current();
    if (current.handle && !current.primary)
        return cudaSuccess;
    FORWARD(cuDevicePrimaryCtxReset, current.device);
}

cudaError_t cudaDeviceSynchronize(void) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuCtxSynchronize_v2, NULL);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    ENTER(NEED_DRIVER);
    TRY(check_device(device));
    FORWARD(cuDeviceGetAttribute, value, (CUdevice_attribute)attribute, device);
}

static int read_attribute(CUdevice_attribute attribute, int device) {
    int value = 0;
    driver.cuDeviceGetAttribute(&value, attribute, device);
    return value;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    ENTER(NEED_DRIVER);
    VALID(properties);
    TRY(check_device(device));
#define READ(name) read_attribute(CU_DEVICE_ATTRIBUTE_##name, device)
    *properties = (struct cudaDeviceProp){
        .major = READ(COMPUTE_CAPABILITY_MAJOR),
        .minor = READ(COMPUTE_CAPABILITY_MINOR),
        .multiProcessorCount = READ(MULTIPROCESSOR_COUNT),
        .warpSize = READ(WARP_SIZE),
        .maxThreadsPerBlock = READ(MAX_THREADS_PER_BLOCK),
        .maxThreadsPerMultiProcessor = READ(MAX_THREADS_PER_MULTIPROCESSOR),
        .maxBlocksPerMultiProcessor = READ(MAX_BLOCKS_PER_MULTIPROCESSOR),
        .maxThreadsDim = {READ(MAX_BLOCK_DIM_X), READ(MAX_BLOCK_DIM_Y), READ(MAX_BLOCK_DIM_Z)},
        .maxGridSize = {READ(MAX_GRID_DIM_X), READ(MAX_GRID_DIM_Y), READ(MAX_GRID_DIM_Z)},
        .sharedMemPerBlock = READ(MAX_SHARED_MEMORY_PER_BLOCK),
        .sharedMemPerBlockOptin = READ(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .sharedMemPerMultiprocessor = READ(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .totalConstMem = READ(TOTAL_CONSTANT_MEMORY),
        .regsPerBlock = READ(MAX_REGISTERS_PER_BLOCK),
        .regsPerMultiprocessor = READ(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .memPitch = READ(MAX_PITCH),
        .maxTexture1D = READ(MAXIMUM_TEXTURE1D_WIDTH),
        .textureAlignment = READ(TEXTURE_ALIGNMENT),
        .memoryBusWidth = READ(GLOBAL_MEMORY_BUS_WIDTH),
        .l2CacheSize = READ(L2_CACHE_SIZE),
        .asyncEngineCount = READ(ASYNC_ENGINE_COUNT),
        .pciBusID = READ(PCI_BUS_ID),
        .canMapHostMemory = READ(CAN_MAP_HOST_MEMORY),
        .concurrentKernels = READ(CONCURRENT_KERNELS),
        .concurrentManagedAccess = READ(CONCURRENT_MANAGED_ACCESS),
        .cooperativeLaunch = READ(COOPERATIVE_LAUNCH),
        .hostRegisterSupported = READ(HOST_REGISTER_SUPPORTED),
        .managedMemory = READ(MANAGED_MEMORY),
        .memoryPoolsSupported = READ(MEMORY_POOLS_SUPPORTED),
        .streamPrioritiesSupported = READ(STREAM_PRIORITIES_SUPPORTED),
        .unifiedAddressing = READ(UNIFIED_ADDRESSING),
    };
    TRY(driver.cuDeviceGetName(properties->name, sizeof properties->name, device));
    TRY(driver.cuDeviceGetUuid(&properties->uuid, device));
    FORWARD(cuDeviceTotalMem, &properties->totalGlobalMem, device);
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int size, int device) {
    ENTER(NEED_DRIVER);
    FORWARD(cuDeviceGetPCIBusId, text, size, device);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuCtxGetStreamPriorityRange, least, greatest);
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
    ENTER(NEED_DRIVER);
    FORWARD(cuDeviceCanAccessPeer, can, device, peer);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    ENTER(NEED_CONTEXT);
    CUcontext context = NULL;
    TRY(context_of_device(peer, &context));
    FORWARD(cuCtxEnablePeerAccess, context, flags);
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
    ENTER(NEED_CONTEXT);
    CUcontext context = NULL;
    TRY(context_of_device(peer, &context));
    FORWARD(cuCtxDisablePeerAccess, context);
}
