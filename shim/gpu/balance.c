/* Divides a device's used memory among its owners, so that the parts add up to it. */
#include "base/clock.h"
#include "gpu/gauge.h"
#include "gpu/memory.h"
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

/* Adds what the device's contexts are thought to take. `others_bytes` is -1 if it is not known. */
static struct balance_row with_contexts(int index, struct balance_row wanted,
                                        int64_t others_bytes) {
    INTERN_EACH (struct context, context, context_table) {
        if (context->device != index || !context_is_alive(context))
            continue;
        wanted.context_bytes += context_own_bytes(context, others_bytes);
        wanted.driver_objects_bytes += context->taken_bytes;
        wanted.local_memory_bytes += context->parent ? 0 : context_local_bytes(context);
    }
    wanted.other_processes_bytes = others_bytes < 0 ? UNKNOWN : others_bytes;
    return wanted;
}

/* Divides the used memory. Known amounts come first, and estimates get what is left. */
static struct balance_row divide(int64_t used_bytes, struct balance_row wanted) {
    struct balance_row is = {.other_processes_bytes = UNKNOWN, .rest_bytes = used_bytes};
    if (wanted.other_processes_bytes != UNKNOWN)
        is.other_processes_bytes = allot(&is.rest_bytes, wanted.other_processes_bytes);
    is.allocated_bytes = allot(&is.rest_bytes, wanted.allocated_bytes);
    is.pool_reserve_bytes = allot(&is.rest_bytes, wanted.pool_reserve_bytes);
    is.local_memory_bytes = allot(&is.rest_bytes, wanted.local_memory_bytes);
    is.context_bytes = allot(&is.rest_bytes, wanted.context_bytes);
    is.driver_objects_bytes = allot(&is.rest_bytes, wanted.driver_objects_bytes);
    is.rounding_bytes = allot(&is.rest_bytes, wanted.rounding_bytes);
    return is;
}

/* Limits NVML to one query a second, since a program may release its primary context in a loop. */
static bool is_time_to_ask(struct device *device) {
    int64_t now_ns = clock_ns();
    if (!session.exiting && now_ns < device->next_nvml_ns)
        return false;
    device->next_nvml_ns = now_ns + SECOND;
    return true;
}

/* What other processes use, or -1. NVML is asked only if much memory is unexplained. */
static int64_t ask_for_others(struct device *device, int64_t used_bytes, struct balance_row alone) {
    const struct device_identity *identity = device->identity;
    if (alone.rest_bytes + alone.driver_objects_bytes < SMALL_REMAINDER || !identity ||
        !identity->uuid || !is_time_to_ask(device))
        return -1;
    int64_t own_bytes = nvml_own_bytes(identity->uuid);
    /* Under MPS, the process that NVML knows is the server, which has next to nothing. */
    bool is_believable = own_bytes >= (alone.allocated_bytes + alone.context_bytes) / 2;
    return own_bytes >= 0 && is_believable ? MAX(used_bytes - own_bytes, 0) : -1;
}

/* The driver takes memory at a stream's first work, and keeps it for later streams. The caller
 * holds the ledger's lock. */
static int64_t allowance_for_streams(const struct device *device) {
    const int64_t each_bytes = 576 * KIB, free_of_charge = 32;
    int64_t most = 0;
    GROUP_EACH (group)
        if (group->device == device && group->source.kind == KIND_STREAM)
            most += group->most_live.count;
    return MAX(most - free_of_charge, 0) * each_bytes;
}

static struct balance_row claims_on(struct device *device, int64_t used_bytes) {
    int index = (int)device->index;
    ledger_count_rounding(device);
    struct balance_row known = {.pool_reserve_bytes = pools_reserve(index)};
    ledger_lock();
    known.allocated_bytes = device->live_bytes;
    known.rounding_bytes = device->rounding_bytes;
    known.context_bytes = allowance_for_streams(device);
    ledger_unlock();
    struct balance_row alone = divide(used_bytes, with_contexts(index, known, -1));
    return with_contexts(index, known, ask_for_others(device, used_bytes, alone));
}

struct balance_row device_balance_now(struct device *device, int64_t used_bytes) {
    return divide(used_bytes, claims_on(device, used_bytes));
}

static void draw_up(struct device *device, int64_t used_bytes) {
    struct balance_row wanted = claims_on(device, used_bytes);
    ledger_lock();
    device->has_balance = true;
    device->balance = divide(used_bytes, wanted);
    device->believed_bytes = device->balance.driver_objects_bytes;
    device->gauged_bytes = wanted.driver_objects_bytes;
    ledger_unlock();
}

CUresult context_measure_use(const struct context *context, bool is_ending) {
    int64_t free_bytes, total_bytes;
    CUresult status = context_memory(context, &free_bytes, &total_bytes);
    struct device *device = status == CUDA_SUCCESS ? device_at(context->device) : NULL;
    if (!device || (session.exiting && atomic_exchange(&device->was_measured_at_exit, true)))
        return status;
    ledger_lock();
    device->use_known = true;
    device->used_bytes = total_bytes - free_bytes;
    device->live_bytes_then = device->live_bytes;
    ledger_unlock();
    if (is_ending)
        draw_up(device, total_bytes - free_bytes);
    return status;
}
