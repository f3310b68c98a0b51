/* Divides a device's used memory among its owners, so that the parts add up to it. */
#include "gpu/gauge.h"
#include "gpu/memory.h"
#include "gpu/nvml.h"
#include "record/ledger.h"
#include "record/session.h"

#include <sys/param.h>

/* Asking NVML takes 15 ms or more, which a smaller remainder is not worth. */
static const int64_t SMALL_REMAINDER = 256 * MIB;

static int64_t allot(int64_t *left, int64_t estimate) {
    int64_t share = MAX(MIN(estimate, *left), 0);
    *left -= share;
    return share;
}

/* `others_bytes` is -1 if it is not known. */
static struct balance divide(int index, struct balance wanted, int64_t others_bytes) {
    INTERN_EACH (struct context, context, context_table) {
        if (context->device != index || !context_is_alive(context))
            continue;
        wanted.context_bytes += context_own_bytes(context, others_bytes);
        wanted.driver_objects_bytes += context->taken_bytes;
        wanted.local_memory_bytes += context->parent ? 0 : context_local_bytes(context);
    }
    struct balance is = {wanted.used_bytes, .gauged_bytes = wanted.driver_objects_bytes};
    is.rest_bytes = wanted.used_bytes;
    is.other_processes_bytes = others_bytes < 0 ? -1 : allot(&is.rest_bytes, others_bytes);
    is.allocated_bytes = allot(&is.rest_bytes, wanted.allocated_bytes);
    is.pool_reserve_bytes = allot(&is.rest_bytes, wanted.pool_reserve_bytes);
    is.local_memory_bytes = allot(&is.rest_bytes, wanted.local_memory_bytes);
    is.context_bytes = allot(&is.rest_bytes, wanted.context_bytes);
    is.driver_objects_bytes = allot(&is.rest_bytes, wanted.driver_objects_bytes);
    is.rounding_bytes = allot(&is.rest_bytes, wanted.rounding_bytes);
    return is;
}

static struct balance draw_up(struct device *device, int64_t used_bytes) {
    int index = (int)device->index;
    struct balance wanted = {used_bytes, .pool_reserve_bytes = pools_reserve(index)};
    ledger_lock();
    wanted.allocated_bytes = device->live_bytes;
    wanted.rounding_bytes = device->rounding_bytes;
    ledger_unlock();
    struct balance balance = divide(index, wanted, -1);
    const struct device_identity *identity = device->identity;
    if (!session.exiting || balance.rest_bytes < SMALL_REMAINDER || !identity || !identity->uuid)
        return balance;
    int64_t own_bytes = nvml_own_bytes(identity->uuid);
    return own_bytes < 0 ? balance : divide(index, wanted, MAX(used_bytes - own_bytes, 0));
}

CUresult context_measure_use(const struct context *context) {
    int64_t free_bytes, total_bytes;
    CUresult status = context_memory(context, &free_bytes, &total_bytes);
    struct device *device = status == CUDA_SUCCESS ? device_at(context->device) : NULL;
    if (!device || (session.exiting && atomic_exchange(&device->was_measured_at_exit, true)))
        return status;
    ledger_count_rounding(device);
    struct balance balance = draw_up(device, total_bytes - free_bytes);
    ledger_lock();
    device->use_known = true;
    device->balance = balance;
    device->live_bytes_then = device->live_bytes;
    ledger_unlock();
    return status;
}
