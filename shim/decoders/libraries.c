/* The handles of libraries. */
#include "decoders/decoders.h"

int on_handle_create(void **output) {
    struct call *call = current_call();
    event_making_handle(call);
    int status = call_forward(call);
    event_made_handle(call, status == 0 ? (uintptr_t)*output : 0);
    return status;
}

int on_handle_destroy(void *value) {
    return event_destroy_handle(current_call(), (uintptr_t)value);
}
