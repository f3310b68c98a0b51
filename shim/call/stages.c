#include "call/stages.h"

#include "failures/outcome.h"
#include "observers/nvtx_ranges.h"
#include "observers/timeline.h"
#include "process/endings.h"

#include <errno.h>

static void clear_call(struct observers *own) {
    own->label.is_set = own->label.range_is_open = false;
    own->failures.inner_status = 0;
    own->failures.operands.type = OPERANDS_NONE;
    own->thread.log[0] = own->failures.inner_message[0] = '\0';
    here.usual_status = 0;
}

void event_call_abandoned(struct thread *thread) {
    struct observers *own = (struct observers *)thread;
    if (own->label.range_is_open)
        range_close(&own->label, NULL);
    own->advice.claim = (struct claim){0};
    own->objects.making_handle = NULL;
    clear_call(own);
}

/* The record's last thread may have ended inside a call. */
struct thread *event_thread_arrives(void) {
    struct observers *own = (struct observers *)thread_attach(sizeof *own);
    if (!own)
        return NULL;
    own->advice = (struct advice_state){0};
    own->objects.making_handle = NULL;
    own->failures.refusal_count = 0;
    clear_call(own);
    return &own->thread;
}

void event_call_took(struct thread *thread, int64_t host_ns) {
    advice_charge(&((struct observers *)thread)->advice, host_ns);
}

void event_forwarding(const struct call *call) {
    if (ranges_are_on)
        range_open(&observers_of(call)->label, call);
    if (call->function->api == API_DRIVER)
        call->thread->log[0] = '\0'; /* of earlier calls, and of the shim's own */
}

void event_inner_call_failed(const struct call *call, int status) {
    thread_mark_call_unusual();
    outcome_note_inner(&observers_of(call)->failures, call, status);
}

void event_unusual_call_ended(const struct call *call, int status, int64_t host_ns) {
    struct observers *own = observers_of(call);
    int program_errno = errno;
    if (timeline_is_on && label_applies(call))
        timeline_add_call(call, status, host_ns, own->label.is_set ? own->label.text : NULL);
    if (ranges_are_on && label_applies(call))
        range_close(&own->label, call->function);
    struct outcome outcome =
        call->recorded ? outcome_record(&own->failures, call, status) : (struct outcome){0};
    if (ranges_are_on && outcome.status_to_mark)
        range_mark_error(call, outcome.status_to_mark);
    if (outcome.new_error || outcome.new_fault)
        report_new_failure(outcome.new_error, outcome.new_fault);
    clear_call(own);
    errno = program_errno;
}
