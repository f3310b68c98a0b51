/* The real driver, for the shim's own calls. They bypass every hook and every runtime, so they
 * show in no report and leave the program's last error alone. */
#pragma once

#include "base/common.h"
#include "gpu/cuda_api.h"

#define DRIVER_FUNCTIONS(X)          \
    X(cuArray3DGetDescriptor_v2)     \
    X(cuCtxGetCurrent)               \
    X(cuCtxGetDevice)                \
    X(cuCtxPopCurrent_v2)            \
    X(cuCtxPushCurrent_v2)           \
    X(cuDeviceGetDefaultMemPool)     \
    X(cuDeviceGetMemPool)            \
    X(cuDeviceGetName)               \
    X(cuDeviceGetUuid_v2)            \
    X(cuDevicePrimaryCtxGetState)    \
    X(cuDeviceTotalMem_v2)           \
    X(cuEventCreate)                 \
    X(cuEventElapsedTime)            \
    X(cuEventQuery)                  \
    X(cuEventRecord)                 \
    X(cuFuncGetName)                 \
    X(cuFuncLoad)                    \
    X(cuGraphChildGraphNodeGetGraph) \
    X(cuGraphGetNodes)               \
    X(cuGraphMemAllocNodeGetParams)  \
    X(cuGraphMemFreeNodeGetParams)   \
    X(cuGraphNodeGetType)            \
    X(cuKernelGetFunction)           \
    X(cuKernelGetName)               \
    X(cuLogsRegisterCallback)        \
    X(cuMemGetAddressRange_v2)       \
    X(cuMemGetInfo_v2)               \
    X(cuMemHostGetDevicePointer_v2)  \
    X(cuMemHostRegister_v2)          \
    X(cuMemPoolGetAttribute)         \
    X(cuPointerGetAttributes)        \
    X(cuStreamGetCtx)                \
    X(cuStreamIsCapturing)           \
    X(cuStreamQuery)                 \
    X(cuStreamWriteValue32_v2)       \
    X(cuThreadExchangeStreamCaptureMode)

struct driver {
#define MEMBER(name) __typeof__(name) *name;
    DRIVER_FUNCTIONS(MEMBER)
#undef MEMBER
};
extern struct driver driver;

/* An older driver lacks some functions. */
#define DRIVER_CALL(name, ...) (driver.name ? driver.name(__VA_ARGS__) : CUDA_ERROR_NOT_SUPPORTED)
#define DRIVER_OK(name, ...) (DRIVER_CALL(name, __VA_ARGS__) == CUDA_SUCCESS)

/* Fills `driver` if the program has loaded one. Never loads or initialises it. */
bool driver_find(void);

/* What that driver exports under the name, or NULL. */
void *driver_export(const char *symbol);

/* Sends the driver's explanations to the calling thread's `log`, where the driver can. */
void driver_listen_to_log(void);

/* The context is dead, and every later call in it fails the same way. */
bool driver_status_is_sticky(int status);
