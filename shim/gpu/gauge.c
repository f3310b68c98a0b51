#include "gpu/gauge.h"

#include "gpu/capture.h"
#include "gpu/driver.h"
#include "gpu/kernels.h"
#include "record/ledger.h"

#include <sys/param.h>

DETAIL_TABLE(loaded_handles, "loaded code");

bool gauge_is_first_use(const struct context *context, const void *handle, enum use use) {
    uintptr_t key[] = {(uintptr_t)context, (uintptr_t)handle, use};
    struct {
        uintptr_t key[3];
        atomic_uint generation;
    } *loaded = intern(&loaded_handles, key, sizeof key, sizeof *loaded);
    unsigned generation = kernels_unloads + 1;
    return loaded && LOAD(loaded->generation) != generation &&
           atomic_exchange(&loaded->generation, generation) != generation;
}

/* The driver keeps the largest stack yet needed, for each thread that the GPU can hold. */
int64_t context_local_bytes(struct context *context) {
    enum { USUAL_STACK_BYTES = 1024 };
    size_t stack_bytes;
    if (!context_enter(context))
        return context->local_bytes;
    CUstreamCaptureMode mode = capture_relax();
    if (DRIVER_OK(cuCtxGetLimit, &stack_bytes, CU_LIMIT_STACK_SIZE))
        context->local_bytes =
            MAX((int64_t)stack_bytes - USUAL_STACK_BYTES, 0) *
            device_attribute(context->device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
            device_attribute(context->device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    capture_restore(mode);
    context_leave();
    return context->local_bytes;
}

struct gauge gauge_start(struct context *context) {
    const struct device *device = context ? device_at(context->device) : NULL;
    int64_t free_bytes, total_bytes;
    if (!device || context_memory(context, &free_bytes, &total_bytes) != CUDA_SUCCESS)
        return (struct gauge){0};
    ledger_lock();
    int64_t allocated_bytes = device->live_bytes;
    ledger_unlock();
    int64_t local_bytes = context_local_bytes(context);
    return (struct gauge){
        context, total_bytes - free_bytes - allocated_bytes - context->taken_bytes - local_bytes,
        local_bytes};
}

struct taken gauge_read(struct gauge gauge) {
    struct gauge now = gauge_start(gauge.context);
    if (!now.context)
        return (struct taken){0};
    return (struct taken){now.unexplained_bytes - gauge.unexplained_bytes,
                          now.local_bytes - gauge.local_bytes};
}
