#include "call/handle_events.h"

#include "observers/observers.h"

int event_extend_handle(struct call *call, uintptr_t value) {
    struct library_handle *handle = call->enclosing ? NULL : library_handle_take(value);
    if (!handle)
        return call_forward(call);
    struct objects_state *own = &observers_of(call)->objects;
    own->making_handle = handle;
    int status = call_forward(call);
    own->making_handle = NULL;
    library_handle_finish(handle, value, call_time(call));
    return status;
}
