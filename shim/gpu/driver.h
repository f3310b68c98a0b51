/* The real driver, for the shim's own calls. They bypass every hook and every runtime, so they
 * show in no report and leave the program's last error alone. */
#pragma once

#include "base/common.h"
#include "gpu/cuda_api.h"

#define DRIVER_SONAME "libcuda.so.1"

/* Each place looks its function up once. An older driver lacks some. */
#define DRIVER_CALL(name, ...)                                                      \
    ({                                                                              \
        static _Atomic(void *) cached;                                              \
        __typeof__(name) *real = LOAD(cached);                                      \
        real || (real = driver_look_up(&cached, #name)) ? real(__VA_ARGS__)         \
                                                        : CUDA_ERROR_NOT_SUPPORTED; \
    })
#define DRIVER_OK(name, ...) (DRIVER_CALL(name, __VA_ARGS__) == CUDA_SUCCESS)

/* Notes the driver, if the program has loaded one. Never loads or initialises it. */
bool driver_find(void);
/* Takes a reference for good, so that the pointers into it stay valid. Calls the loader. False if
 * there is no driver yet. */
bool driver_keep(void);
/* NULL until it is found. Takes no lock. */
COLD void *driver_look_up(_Atomic(void *) *cache, const char *symbol);

/* What that driver exports under the name, or NULL. */
void *driver_export(const char *symbol);

/* 0 if the driver does not say. `device` may be NO_DEVICE. */
int device_attribute(int device, CUdevice_attribute name);

/* Sends the driver's explanations to the calling thread's `log`, where the driver can. */
void driver_listen_to_log(void);

/* The context is dead, and every later call in it fails the same way. */
bool driver_status_is_sticky(int status);
