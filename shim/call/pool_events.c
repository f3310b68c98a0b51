#include "call/pool_events.h"

#include "base/options.h"
#include "call/stages.h"
#include "failures/diagnosis.h"
#include "observers/tensors.h"
#include "record/announced.h"

static bool is_listening(void) {
    return session.state != SESSION_IDLE && options.tensors && !locks_held;
}

COLD static struct thread *attach(void) {
    struct thread *thread = thread_attach(sizeof(struct observers));
    if (thread)
        event_thread_began(thread);
    return thread;
}

/* NULL unless something new may be recorded. */
static struct observers *recorder(void) {
    if (!is_listening() || session.state != SESSION_RECORDING)
        return NULL;
    return (struct observers *)(this_thread() ? this_thread() : attach());
}

static int64_t time_of(struct thread *thread) {
    return (thread ? quick_clock_ns(&thread->clock) : clock_ns()) - session.start_ns;
}

HOT APART void event_tensor_made(const struct tensor *tensor,
                                 const struct arch_return_point *caller) {
    struct observers *own = recorder();
    if (own)
        tensors_add(&own->last_tensors, tensor,
                    doer_of_now(&own->thread.walker, caller, STACK_OF_DOER), time_of(&own->thread));
}

HOT APART void event_tensor_freed(uintptr_t address) {
    if (is_listening())
        ledger_remove_tensor(address, time_of(this_thread()));
}

void event_pool_ran_out(const struct tensor *wanted, const struct arch_return_point *caller) {
    struct observers *own = recorder();
    if (own)
        shortage_record_of_pool(&own->failures, wanted,
                                doer_of_now(&own->thread.walker, caller, STACK_OF_DOER).stack,
                                time_of(&own->thread));
}

bool nodes_are_wanted(void) {
    return is_listening();
}

HOT APART void event_node_made(struct node_name name, const struct arch_return_point *caller) {
    struct observers *own = recorder();
    if (own)
        doer_note_node(&own->thread.walker, caller, name);
}

bool event_node_starts(struct node_run *run, const struct node_name *name) {
    struct observers *own = recorder();
    if (!own)
        return false;
    bool is_known = doer_enter_node(&own->thread.walker, run, name);
    atomic_bool *outcome = is_known ? &announced.found_forward_line : &announced.lost_forward_line;
    if (!LOAD(*outcome))
        STORE(*outcome, true);
    return true;
}

void event_node_ended(struct node_run *run) {
    if (this_thread())
        doer_leave_node(&this_thread()->walker, run);
}
