/* Prefetches of managed memory. Only the driver knows where the pages were, so they count as a
 * direction of their own. */
#include "decoders/decoders.h"

static CUresult prefetch(size_t bytes, size_t count, CUstream stream) {
    struct call *call = current_call();
    return event_transfer(call, &(struct submission){WORK_COPY, direction_names[PREFETCH], bytes,
                                                     call_stream(call, stream),
                                                     .extra_items = (int64_t)count - 1});
}

CUresult on_prefetch(CUdeviceptr address, size_t bytes, CUdevice to, CUstream stream) {
    return prefetch(bytes, 1, stream);
}

CUresult on_prefetch_v2(CUdeviceptr address, size_t bytes, CUmemLocation to, unsigned flags,
                        CUstream stream) {
    return prefetch(bytes, 1, stream);
}

CUresult on_prefetch_batch(CUdeviceptr *addresses, size_t *sizes, size_t count,
                           CUmemLocation *places, size_t *first_of_place, size_t place_count,
                           unsigned long long flags, CUstream stream) {
    size_t bytes = 0;
    for (size_t i = 0; sizes && i < count; i++)
        bytes += sizes[i];
    return prefetch(bytes, count, stream);
}
