#include "base/heap.h"
#include "decoders/decoders.h"
#include "failures/outcome.h"
#include "gpu/driver.h"
#include "gpu/kernels.h"
#include "gpu/progress.h"
#include "gpu/timer.h"
#include "start.h"

CUresult on_init(unsigned flags) {
    driver_find();
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS)
        driver_listen_to_log();
    return status;
}

static void note_first_context(struct call *call, const struct context *context) {
    struct device *device = device_at(context_device(context));
    struct device_identity *identity =
        device && !device->identity ? heap_alloc(sizeof *identity) : NULL;
    if (!identity)
        return;
    *identity = device_identify(context_device(context));
    identity->first_context_stack = call_stack(call);
    identity->first_context_call = function_symbol(call->outermost->function);
    identity->first_context_thread = call->thread->id;
    const struct device_identity *none = NULL;
    atomic_compare_exchange_strong(&device->identity, &none, identity);
    context_measure_use(context);
}

static CUresult open_context(const CUcontext *handle, CUdevice device, enum context_type type) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    struct context *context = status == CUDA_SUCCESS ? context_opened(*handle, device, type) : NULL;
    if (context) {
        note_first_context(call, context);
        progress_context_opened(context);
        lifecycle_watch_exit();
    }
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

/* Forwards a call that may destroy the context. */
static CUresult close_context(struct context *context, bool is_release) {
    struct call *call = current_call();
    if (!context_is_alive(context))
        return call_forward(call);
    timer_suspend(context);
    if (!session.exiting)
        outcome_check_context(context);
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS && context->type == CONTEXT_CREATED)
        context->type = CONTEXT_UNKNOWN;
    bool destroyed = status == CUDA_SUCCESS && (!is_release || !context_is_alive(context));
    timer_resume(context, destroyed);
    if (destroyed) {
        kernels_forget();
        progress_context_destroyed(context);
    }
    /* The runtime's own release at exit is no reset, and destructors may yet free those blocks. */
    if (destroyed && !(is_release && session.exiting))
        ledger_sweep(context, call_stack(call), call_time(call));
    return status;
}

CUresult on_primary_release(CUdevice device) {
    return close_context(context_primary(device), true);
}

CUresult on_primary_reset(CUdevice device) {
    return close_context(context_primary(device), false);
}

CUresult on_context_destroy(CUcontext handle) {
    return close_context(context_known(handle), false);
}

static CUresult unload_code(void) {
    CUresult status = call_forward(current_call());
    kernels_forget();
    return status;
}

CUresult on_module_unload(CUmodule module) {
    return unload_code();
}

CUresult on_library_unload(CUlibrary library) {
    return unload_code();
}

CUresult on_library_get_kernel(CUkernel *kernel, CUlibrary library, const char *name) {
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS)
        kernel_is_from_library(*kernel);
    return status;
}
