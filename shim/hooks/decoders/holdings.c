#include "hooks/decoders/holdings.h"

#include "hooks/outcome.h"
#include "record/library_handles.h"

struct allocation allocation_of(struct call *call, struct holding holding, int device) {
    return (struct allocation){.space = holding.space,
                               .address = holding.address,
                               .bytes = (int64_t)holding.bytes,
                               .source = call_source(call, holding.kind, device),
                               .time_ns = call_time(call)};
}

static void hold(struct call *call, struct holding holding, int device,
                 const struct context *context) {
    if (!call->recorded || !holding.address)
        return;
    struct allocation allocation = allocation_of(call, holding, device);
    allocation.context = context;
    if (call->outermost->making_handle)
        library_handle_adopt(call->outermost->making_handle, &allocation);
    ledger_add(&allocation);
}

void hold_in_context(struct call *call, struct holding holding) {
    const struct context *context = context_current();
    hold(call, holding, context_device(context), context);
}

void hold_on_device(struct call *call, struct holding holding, int device) {
    hold(call, holding, device, NULL);
}

bool release_counts(const struct call *call, int status) {
    return status == 0 || status_is_too_late(call->function, status) ||
           status_is_sticky(call->function, status);
}

int release(struct call *call, enum space space, uintptr_t address) {
    struct block block;
    if (!address || session.state == SESSION_IDLE)
        return call_forward(call);
    if (call->function->api == API_RUNTIME) {
        /* The driver call inside settles the block, unless the runtime makes none. */
        int status = call_forward(call);
        if (status != 0 && release_counts(call, status))
            ledger_take(space, address, NULL, call_time(call), &block);
        return status;
    }
    bool can_be_misused = space <= SPACE_ARRAY;
    bool known = ledger_take(space, address, can_be_misused ? call_stack(call) : NULL,
                             call_time(call), &block);
    int status = call_forward(call);
    if (known && !release_counts(call, status))
        ledger_restore(space, &block, call_time(call));
    return status;
}
