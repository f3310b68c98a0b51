/* The driver's log and the names of its statuses. */
#include "../statuses.h"
#include "entry.h"

#include <stdarg.h>
#include <stdio.h>

static struct CUlogsCallbackEntry_st {
    _Atomic(CUlogsCallback) function;
    void *data;
} listeners[16];

void driver_log(const char *format, ...) {
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < LENGTH(listeners); i++) {
        CUlogsCallback function = listeners[i].function;
        if (function)
            function(listeners[i].data, CU_LOG_LEVEL_ERROR, line, strlen(line));
    }
}

CUresult cuLogsRegisterCallback(CUlogsCallback function, void *data, CUlogsCallbackHandle *handle) {
    ENTER(NEED_LOCK);
    VALID(function);
    for (size_t i = 0; i < LENGTH(listeners); i++) {
        if (listeners[i].function)
            continue;
        listeners[i].data = data;
        listeners[i].function = function;
        if (handle)
            *handle = &listeners[i];
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle handle) {
    ENTER(NEED_LOCK);
    VALID(handle && handle->function);
    handle->function = NULL;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult status, const char **name) {
    ENTER(NEED_NOTHING);
    VALID(name);
    *name = status_name_of_driver(status);
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult status, const char **text) {
    ENTER(NEED_NOTHING);
    VALID(text);
    *text = status_name_of_driver(status) ? status_text((int)status) : NULL;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
