#include "decoders/decoders.h"
#include "gpu/driver.h"
#include "gpu/kernels.h"

CUresult on_init(unsigned flags) {
    driver_find();
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS)
        driver_listen_to_log();
    return status;
}

static CUresult open_context(const CUcontext *handle, CUdevice device, enum context_type type) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    struct context *context = status == CUDA_SUCCESS ? context_opened(*handle, device, type) : NULL;
    if (context)
        event_context_opened(call, context);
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

CUresult on_module_unload(CUmodule module) {
    CUresult status = call_forward(current_call());
    kernels_forget();
    return status;
}

CUresult on_library_get_kernel(CUkernel *kernel, CUlibrary library, const char *name) {
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS)
        kernel_is_from_library(*kernel);
    return status;
}
