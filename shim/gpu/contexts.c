#include "gpu/contexts.h"

#include "base/clock.h"
#include "base/text.h"
#include "gpu/capture.h"
#include "gpu/driver.h"
#include "gpu/kernels.h"
#include "support/own_thread.h"

#include <sys/param.h>

/* The driver reuses handles, and a record is reused with them. */
INTERN_TABLE(context_table, "contexts");

static struct context *record_of(CUcontext handle) {
    return handle ? intern(&context_table, &handle, sizeof handle, sizeof(struct context)) : NULL;
}

struct context *context_opened(CUcontext handle, int device, enum context_type type) {
    struct context *context = record_of(handle);
    if (!context)
        return NULL;
    /* The driver may give out a handle while the thread that destroyed it still records that. */
    if (type == CONTEXT_CREATED)
        own_thread_await_zero(&context->endings, 100 * MICROSECOND);
    context->device = device;
    context->type = type;
    context->parent = NULL;
    context->attachments = 0;
    return context;
}

struct context *context_known(CUcontext handle) {
    return intern_find(&context_table, &handle, sizeof handle);
}

COLD static void ask_for_device(struct context *context) {
    CUdevice device;
    bool entered = context_enter(context);
    context->device = entered && DRIVER_OK(cuCtxGetDevice, &device) ? device : NO_DEVICE;
    if (entered)
        context_leave();
}

APART static struct context *context_of(CUcontext handle) {
    struct context *context = record_of(handle);
    if (context && LOAD(context->type) == CONTEXT_UNKNOWN)
        ask_for_device(context);
    return context;
}

struct context *context_current(void) {
    CUcontext handle;
    return DRIVER_OK(cuCtxGetCurrent, &handle) ? context_of(handle) : NULL;
}

bool contexts_are_several(void) {
    const struct context *first = intern_first(&context_table);
    return first && intern_next(first);
}

struct context *context_needed(void) {
    struct context *first = intern_first(&context_table);
    bool is_sole = first && !intern_next(first) && LOAD(first->type) != CONTEXT_UNKNOWN;
    return LIKELY(is_sole) ? first : context_current();
}

APART struct context *context_of_stream(CUstream stream) {
    CUcontext handle;
    if (stream_is_default(stream))
        return context_current();
    return DRIVER_OK(cuStreamGetCtx, stream, &handle) ? context_of(handle) : NULL;
}

struct context *context_primary(int device) {
    INTERN_EACH (struct context, context, context_table)
        if (context->type == CONTEXT_PRIMARY && context->device == device)
            return context;
    return NULL;
}

struct context *context_any_on(int device) {
    INTERN_EACH (struct context, context, context_table)
        if (context->device == device && context_is_alive(context))
            return context;
    return NULL;
}

bool context_is_alive(const struct context *context) {
    unsigned flags;
    int active;
    if (!context || context->type != CONTEXT_PRIMARY)
        return context && context->type == CONTEXT_CREATED;
    return DRIVER_OK(cuDevicePrimaryCtxGetState, context->device, &flags, &active) && active;
}

bool context_closed(struct context *context, bool was_released) {
    if (context->type == CONTEXT_CREATED)
        context->type = CONTEXT_UNKNOWN;
    if (was_released && context_is_alive(context))
        return false;
    kernels_forget();
    return true;
}

bool context_begin_use(struct context *context, CUstreamCaptureMode *mode) {
    if (!guard_enter(&context->guard))
        return false;
    *mode = capture_relax();
    return true;
}

void context_end_use(struct context *context, CUstreamCaptureMode mode) {
    capture_restore(mode);
    guard_leave(&context->guard);
}

bool context_enter(const struct context *context) {
    return DRIVER_OK(cuCtxPushCurrent_v2, context->handle);
}

void context_leave(void) {
    CUcontext popped;
    DRIVER_CALL(cuCtxPopCurrent_v2, &popped);
}

CUresult context_memory(const struct context *context, int64_t *free_bytes, int64_t *total_bytes) {
    size_t free_size, total_size;
    if (!context_is_alive(context) || !context_enter(context))
        return CUDA_ERROR_INVALID_CONTEXT;
    CUresult status = DRIVER_CALL(cuMemGetInfo_v2, &free_size, &total_size);
    context_leave();
    if (status == CUDA_SUCCESS) {
        *free_bytes = (int64_t)free_size;
        *total_bytes = (int64_t)total_size;
    }
    return status;
}

/* An empty context takes 520 MiB on an H100, and less on smaller GPUs. */
int64_t context_own_bytes(const struct context *context, int64_t others_bytes) {
    const int64_t largest_usual = 640 * MIB;
    int64_t bytes = context->made_with_bytes, likely = MIN(bytes, largest_usual);
    if (!context->may_include_others)
        return bytes;
    return others_bytes < 0 ? likely : MAX(bytes - others_bytes, likely);
}

struct device_identity device_identify(int device) {
    struct device_identity identity = {.total_bytes = -1};
    char name[256];
    CUuuid uuid;
    size_t total_bytes;
    if (DRIVER_OK(cuDeviceGetName, name, (int)sizeof name, device))
        identity.name = intern_text(name);
    if (DRIVER_OK(cuDeviceGetUuid_v2, &uuid, device))
        identity.uuid = intern_text(format_uuid(uuid.bytes, identity.name).text);
    if (DRIVER_OK(cuDeviceTotalMem_v2, &total_bytes, device))
        identity.total_bytes = (int64_t)total_bytes;
    return identity;
}
