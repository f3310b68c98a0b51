#include "observers/objects.h"

#include "failures/diagnosis.h"
#include "failures/outcome.h"
#include "failures/retries.h"
#include "observers/advice.h"
#include "observers/nvtx_ranges.h"
#include "record/library_handles.h"

int forward_request(struct call *call, struct request request) {
    range_set_bytes(call, (int64_t)request.bytes, NULL);
    int status = call_forward(call);
    if (UNLIKELY(status != 0))
        diagnosis_keep_operands(call, status,
                                (struct operands){OPERANDS_REQUEST, .request = request});
    else if (UNLIKELY(call->thread->refusal_count > 0) && request.kind != KIND_ADDRESS_RANGE)
        retries_note_success(call, request.bytes);
    return status;
}

struct allocation allocation_of(struct call *call, struct holding holding, int device) {
    return (struct allocation){.space = holding.space,
                               .address = holding.address,
                               .bytes = (int64_t)holding.bytes,
                               .source = call_source(call, holding.kind, device),
                               .time_ns = call_time(call)};
}

static struct group *hold(struct call *call, struct holding holding, int device,
                          const struct context *context) {
    if (!call->recorded || !holding.address)
        return NULL;
    struct allocation allocation = allocation_of(call, holding, device);
    allocation.context = context;
    if (call->outermost->making_handle)
        library_handle_adopt(call->outermost->making_handle, &allocation);
    return ledger_add(&allocation);
}

void hold_in_context(struct call *call, struct holding holding) {
    const struct context *context = context_current();
    habits_note_allocation(call, hold(call, holding, context_device(context), context), NULL);
}

struct group *hold_on_device(struct call *call, struct holding holding, int device) {
    return hold(call, holding, device, NULL);
}

bool release_counts(const struct call *call, int status) {
    return status == 0 || status_is_too_late(call->function, status) ||
           status_is_sticky(call->function, status);
}

static int release_in_runtime(struct call *call, enum space space, uintptr_t address) {
    struct block block;
    /* The driver call inside settles the block, unless the runtime makes none. */
    int status = call_forward(call);
    if (status != 0 && release_counts(call, status))
        ledger_take(space, address, NULL, call_time(call), &block);
    return status;
}

static int release_in_driver(struct call *call, enum space space, uintptr_t address) {
    struct block block;
    const struct stack *stack = space <= SPACE_ARRAY ? call_stack(call) : NULL;
    bool known = ledger_take(space, address, stack, call_time(call), &block);
    int status = call_forward(call);
    if (known && !release_counts(call, status))
        ledger_restore(space, &block, call_time(call));
    else if (known)
        habits_note_free(call, block.group);
    return status;
}

int release(struct call *call, enum space space, uintptr_t address) {
    if (!address || session.state == SESSION_IDLE)
        return call_forward(call);
    int status = call->function->api == API_RUNTIME ? release_in_runtime(call, space, address)
                                                    : release_in_driver(call, space, address);
    if (UNLIKELY(status != 0) && space <= SPACE_ARRAY) {
        /* The advice on which function to use must be in the caller's own terms. */
        call->outermost->has_operands = false;
        diagnosis_keep_operands(call, status,
                                (struct operands){OPERANDS_FREE, .freed_address = address});
    }
    return status;
}
