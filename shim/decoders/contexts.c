#include "decoders/decoders.h"
#include "gpu/driver.h"

CUresult on_init(unsigned flags) {
    driver_find();
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS)
        driver_listen_to_log();
    return status;
}

static CUresult open_context(const CUcontext *handle, CUdevice device, enum context_type type) {
    struct call *call = current_call();
    struct gauge before;
    bool is_new = type != CONTEXT_PRIMARY || !context_is_alive(context_primary(device));
    CUresult status = is_new ? event_open_context(call, device, &before) : call_forward(call);
    struct context *context = status == CUDA_SUCCESS ? context_opened(*handle, device, type) : NULL;
    if (context)
        event_context_opened(call, context, is_new ? &before : NULL);
    return status;
}

CUresult on_primary_retain(CUcontext *context, CUdevice device) {
    return open_context(context, device, CONTEXT_PRIMARY);
}

CUresult on_context_create(CUcontext *context, unsigned flags, CUdevice device) {
    return open_context(context, device, CONTEXT_CREATED);
}

CUresult on_context_create_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                              unsigned flags, CUdevice device) {
    return open_context(context, device, CONTEXT_CREATED);
}

CUresult on_context_create_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags,
                              CUdevice device) {
    return open_context(context, device, CONTEXT_CREATED);
}

CUresult on_primary_release(CUdevice device) {
    return event_end_context(current_call(), context_primary(device), true);
}

CUresult on_primary_reset(CUdevice device) {
    return event_end_context(current_call(), context_primary(device), false);
}

CUresult on_context_destroy(CUcontext handle) {
    return event_end_context(current_call(), context_known(handle), false);
}

CUresult on_context_attach(CUcontext *handle, unsigned flags) {
    CUresult status = call_forward(current_call());
    struct context *context = status == CUDA_SUCCESS ? context_known(*handle) : NULL;
    if (context)
        context->attachments++;
    return status;
}

CUresult on_context_detach(CUcontext handle) {
    struct context *context = context_known(handle);
    if (!context || context->attachments == 0)
        return event_end_context(current_call(), context,
                                 context && context->type == CONTEXT_PRIMARY);
    CUresult status = call_forward(current_call());
    context->attachments -= status == CUDA_SUCCESS;
    return status;
}

/* A green context retains its device's primary context, which the program may never use. */
static struct context *open_parent(struct call *call, CUdevice device, struct gauge *before) {
    CUcontext handle;
    if (!DRIVER_OK(cuDevicePrimaryCtxRetain, &handle, device))
        return NULL;
    DRIVER_CALL(cuDevicePrimaryCtxRelease_v2, device);
    struct context *parent = context_opened(handle, device, CONTEXT_PRIMARY);
    if (parent) {
        event_context_opened(call, parent, before);
        *before = gauge_start(parent);
    }
    return parent;
}

CUresult on_green_create(CUgreenCtx *green, CUdevResourceDesc resources, CUdevice device,
                         unsigned flags) {
    struct call *call = current_call();
    struct gauge before;
    CUcontext handle;
    struct context *parent = context_primary(device);
    bool had_parent = context_is_alive(parent);
    CUresult status = event_open_context(call, device, &before);
    if (status != CUDA_SUCCESS || !DRIVER_OK(cuCtxFromGreenCtx, &handle, *green))
        return status;
    parent = had_parent ? parent : open_parent(call, device, &before);
    struct context *context = context_opened(handle, device, CONTEXT_CREATED);
    if (context) {
        context->green = *green;
        context->parent = parent;
        event_context_opened(call, context, &before);
    }
    return status;
}

CUresult on_green_destroy(CUgreenCtx green) {
    INTERN_EACH (struct context, context, context_table)
        if (green && atomic_compare_exchange_strong(&context->green, &(CUgreenCtx){green}, NULL))
            return event_end_context(current_call(), context, false);
    return call_forward(current_call());
}

/* The stack, the heap and printf's buffer are device memory. */
CUresult on_set_limit(CUlimit limit, size_t value) {
    size_t bytes;
    return event_driver_takes(current_call(), context_current(), &bytes);
}

CUresult on_enable_peer(CUcontext peer, unsigned flags) {
    return event_once(current_call(), (struct one_time_action){context_current(), peer});
}

/* Most questions about a device take nanoseconds, but some take a millisecond. */
int on_query(void) {
    return event_query(current_call());
}
