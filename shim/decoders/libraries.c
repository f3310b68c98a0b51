/* The handles of libraries. */
#include "decoders/decoders.h"

int on_handle_create(void **output) {
    struct call *call = current_call();
    event_making_handle(call);
    int status = call_forward(call);
    bool is_made = status == 0 || status_is_pending(call->function, status);
    event_made_handle(call, is_made && output ? (uintptr_t)*output : 0);
    return status;
}

int on_handle_destroy(void *value) {
    return event_destroy_handle(current_call(), (uintptr_t)value);
}

/* A plan is a small number, which may be 0. No pointer has the top bit. */
static uintptr_t value_of_plan(int plan) {
    return ~(UINTPTR_MAX >> 1) | (unsigned)plan;
}

int on_plan_create(const int *output) {
    struct call *call = current_call();
    event_making_handle(call);
    int status = call_forward(call);
    event_made_handle(call, status == 0 ? value_of_plan(*output) : 0);
    return status;
}

int on_plan_make(int plan) {
    return event_extend_handle(current_call(), value_of_plan(plan));
}

int on_plan_destroy(int plan) {
    return event_destroy_handle(current_call(), value_of_plan(plan));
}
