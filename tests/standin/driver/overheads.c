/* Device memory that the driver takes for itself, which no allocation shows. */
#include "contexts.h"

#include <utlist.h>

static struct overhead {
    CUcontext context;
    const void *holder;
    size_t bytes;
    struct overhead *next;
} *overheads;

CUresult overhead_take(CUcontext context, const void *holder, size_t bytes) {
    struct overhead *overhead = overheads;
    context = context_for_memory(context);
    while (overhead && (overhead->context != context || overhead->holder != holder))
        overhead = overhead->next;
    size_t held = overhead ? overhead->bytes : 0;
    if (bytes == held)
        return CUDA_SUCCESS;
    REQUIRE(bytes <= held + device_free_bytes(context->device), CUDA_ERROR_OUT_OF_MEMORY);
    if (!overhead) {
        overhead = must_allocate(sizeof *overhead);
        LL_PREPEND(overheads, overhead);
    }
    *overhead = (struct overhead){context, holder, bytes, overhead->next};
    devices[context->device].used_bytes += bytes - held;
    return CUDA_SUCCESS;
}

void overheads_release(const void *owner) {
    for (struct overhead **link = &overheads, *overhead; (overhead = *link);) {
        if (overhead->context != owner && overhead->holder != owner) {
            link = &overhead->next;
            continue;
        }
        devices[overhead->context->device].used_bytes -= overhead->bytes;
        *link = overhead->next;
        free(overhead);
    }
}

CUresult context_set_stack(CUcontext context, size_t bytes) {
    context = context_for_memory(context);
    size_t extra = bytes > USUAL_STACK_BYTES ? bytes - USUAL_STACK_BYTES : 0;
    TRY(overhead_take(context, &context->stack_bytes, extra * MOST_RESIDENT_THREADS));
    context->stack_bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
    ENTER(NEED_CONTEXT);
    if (limit == CU_LIMIT_MALLOC_HEAP_SIZE)
        return overhead_take(context_current(), "heap", value);
    REQUIRE(limit == CU_LIMIT_STACK_SIZE, CUDA_ERROR_UNSUPPORTED_LIMIT);
    return context_set_stack(context_current(), value);
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    ENTER(NEED_CONTEXT);
    REQUIRE(limit == CU_LIMIT_STACK_SIZE, CUDA_ERROR_UNSUPPORTED_LIMIT);
    ANSWER(value, context_for_memory(context_current())->stack_bytes);
}
