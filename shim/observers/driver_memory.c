#include "observers/driver_memory.h"

#include "gpu/driver.h"
#include "record/ledger.h"

#include <sys/param.h>

DETAIL_TABLE(local_memory_table, "kernels with local memory");

/* The driver takes memory, and gives it back, in pieces of this size. */
static const int64_t GRANULE = 2 * MIB;

int64_t driver_memory_charge(const struct call *call, struct gauge gauge) {
    struct taken taken = gauge_read(gauge);
    /* The user cannot change a library's kernels. */
    if (taken.local_bytes > 0 && call->recorded && !function_is_librarys(call_outermost(call))) {
        struct local_memory_key key = {call_stack(call), function_symbol(call_outermost(call))};
        struct local_memory_site *site =
            intern(&local_memory_table, &key, sizeof key, sizeof *site);
        if (site) {
            ADD(site->bytes, taken.local_bytes);
            ADD(site->count, 1);
        }
    }
    if (taken.bytes > 0)
        gauge.context->taken_bytes += taken.bytes;
    return MAX(taken.bytes, 0);
}

void driver_memory_add_to_library(const struct call *call, CUlibrary library, CUkernel kernel,
                                  int64_t bytes) {
    if (bytes > 0 && (library || (kernel && DRIVER_OK(cuKernelGetLibrary, &library, kernel))))
        ledger_resize(KIND_MODULE, (uintptr_t)library, bytes, true, call_time(call));
}

void driver_memory_refund(struct gauge gauge, int64_t bytes) {
    int64_t change = gauge_read(gauge).bytes;
    if (change < 0)
        gauge.context->taken_bytes += MAX(change, -bytes - GRANULE);
}

void driver_memory_note_context(struct context *context, struct gauge before) {
    context->taken_bytes = context->local_bytes = 0;
    context->may_include_others = !before.context;
    context->made_with_bytes =
        MAX(before.context ? gauge_read(before).bytes : gauge_start(context).unexplained_bytes, 0);
}

bool driver_memory_is_for_runtime(const struct call *call) {
    const struct function *outermost = call_outermost(call);
    if (outermost->api == API_RUNTIME)
        return !(outermost->flags & LOADS_LIBRARY);
    if (!(call->function->flags & LOADS_LIBRARY))
        return false;
    const struct module *caller = module_at(call_return_point()->address);
    return call->enclosing || (call_came_by_lookup() && caller && caller->holds_runtime);
}
