/* Handles of cuBLAS, cuBLASLt, cuSOLVER and cuRAND. */
#include "decoders/decoders.h"
#include "observers/objects.h"
#include "record/library_handles.h"

int on_handle_create(void **output) {
    struct call *call = current_call();
    /* A handle that one library makes of another is not the program's to destroy. */
    bool programs = call->recorded && !call->parent && !attribute(call_stack(call), NULL).library;
    struct library_handle *handle = programs ? library_handle_begin() : NULL;
    if (!handle)
        return call_forward(call);
    call->making_handle = handle;
    int status = call_forward(call);
    uintptr_t value = status == 0 ? (uintptr_t)*output : 0;
    hold_on_device(call, (struct holding){SPACE_HANDLE, KIND_HANDLE, value, 0}, NO_DEVICE);
    library_handle_finish(handle, value, call_time(call));
    return status;
}

int on_generator_create(void **output, int type) {
    return on_handle_create(output);
}

/* Whatever the status, the program has done its part. */
int on_handle_destroy(void *value) {
    struct call *call = current_call();
    struct block block;
    struct library_handle *handle = library_handle_take((uintptr_t)value);
    ledger_take(SPACE_HANDLE, (uintptr_t)value, NULL, call_time(call), &block);
    int status = call_forward(call);
    if (handle)
        library_handle_close(handle, call_time(call));
    return status;
}
