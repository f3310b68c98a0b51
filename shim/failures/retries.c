#include "failures/retries.h"

void retries_note_refusal(struct call *outermost, struct failure *failure) {
    struct thread *thread = outermost->thread;
    if (!outermost->has_operands || thread->operands.type != OPERANDS_REQUEST)
        return;
    size_t slot = 0;
    while (slot < thread->refusal_count && thread->refusals[slot].failure != failure)
        slot++;
    if (slot == MOST_REFUSALS)
        return;
    if (slot == thread->refusal_count)
        thread->refusals[thread->refusal_count++] = (struct refusal){.failure = failure};
    thread->refusals[slot].bytes = thread->operands.request.bytes;
    thread->refusals[slot].count++;
}

/* Frameworks back off inside their own code, at one line of the user's. */
static bool same_python_line(const struct stack *a, const struct stack *b) {
    return a && b && a->python_count > 0 && a->python_count == b->python_count &&
           memcmp(a->frames + a->native_count, b->frames + b->native_count,
                  a->python_count * sizeof *a->frames) == 0;
}

void retries_note_success(struct call *call, size_t bytes) {
    struct thread *thread = call->thread;
    const struct stack *stack = call_stack(call);
    for (size_t i = 0; i < thread->refusal_count; i++) {
        const struct refusal *refusal = &thread->refusals[i];
        const struct stack *refused = refusal->failure->key.stack;
        if (refusal->bytes == bytes || (stack && refused == stack) ||
            same_python_line(refused, stack))
            ADD(refusal->failure->retries_succeeded, refusal->count);
    }
    thread->refusal_count = 0;
}
