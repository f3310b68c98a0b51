#include "failures/diagnosis.h"

void retries_note_refusal(struct failure_state *own, struct failure *failure) {
    if (own->operands.type != OPERANDS_REQUEST)
        return;
    size_t slot = 0;
    while (slot < own->refusal_count && own->refusals[slot].failure != failure)
        slot++;
    if (slot == MOST_REFUSALS)
        return;
    if (slot == own->refusal_count)
        own->refusals[own->refusal_count++] = (struct refusal){.failure = failure};
    own->refusals[slot].bytes = own->operands.request.bytes;
    own->refusals[slot].count++;
}

/* Frameworks back off inside their own code, at one line of the user's. */
static bool same_python_line(const struct stack *a, const struct stack *b) {
    return a && a->python_count > 0 && same_line(a, b);
}

COLD void retries_note_success(struct failure_state *own, const struct call *call, size_t bytes) {
    const struct stack *stack = call_stack(call);
    for (size_t i = 0; i < own->refusal_count; i++) {
        const struct refusal *refusal = &own->refusals[i];
        const struct stack *refused = refusal->failure->key.stack;
        if (refusal->bytes == bytes || (stack && refused == stack) ||
            same_python_line(refused, stack))
            ADD(refusal->failure->retries_succeeded, refusal->count);
    }
    own->refusal_count = 0;
}
