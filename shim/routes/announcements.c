/* The route by which any pool announces its blocks: see include/cudatrace/tracer.h. Compiled
 * programs depend on the function's name and on these numbers. */
#include "call/pool_events.h"
#include "record/announced.h"
#include "record/session.h"
#include "support/keep_errno.h"

EXPORTED void cudatrace_shim_pool(int what, const char *pool, int device, const void *block,
                                  size_t bytes, size_t reserved_bytes);

enum announcement { HANDED_OUT, TOOK_BACK, RAN_OUT };

static int64_t bounded(size_t bytes) {
    const size_t beyond_any_memory = (size_t)1 << 48;
    return (int64_t)(bytes < beyond_any_memory ? bytes : beyond_any_memory);
}

void cudatrace_shim_pool(int what, const char *pool, int device, const void *block, size_t bytes,
                         size_t reserved_bytes) {
    if (locks_held || session.state == SESSION_IDLE)
        return;
    KEEP_ERRNO;
    struct tensor tensor = {what == TOOK_BACK ? NULL : intern_text(pool ? pool : "a pool"), device,
                            (uintptr_t)block, bounded(bytes),
                            .reserved_bytes = reserved_bytes ? bounded(reserved_bytes) : UNKNOWN};
    if (what == TOOK_BACK)
        event_tensor_freed(&tensor);
    else if (what == HANDED_OUT && tensor.pool && device >= 0 && block)
        event_tensor_made(&tensor, ARCH_OWN_RETURN_POINT);
    else if (what == RAN_OUT && tensor.pool && device >= 0)
        event_pool_ran_out(&tensor, ARCH_OWN_RETURN_POINT);
}
