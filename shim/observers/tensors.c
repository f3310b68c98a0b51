#include "observers/tensors.h"

#include "base/options.h"
#include "record/announced.h"
#include "record/tensor_log.h"

/* A dying job still makes a few tensors as it unwinds, but does not repeat the request. */
COLD static void note_life_after(const struct failure *shortage, const struct stack *stack) {
    enum { MOST_WHILE_UNWINDING = 32 };
    if (ADD(announced.tensors_since_shortage, 1) >= MOST_WHILE_UNWINDING ||
        same_line(stack, shortage->key.stack))
        atomic_compare_exchange_strong(&announced.open_shortage, &shortage, NULL);
}

void tensors_add(const struct tensor *tensor, struct call_site site, int64_t time_ns) {
    tensor_log_made(tensor, site.stack, site.is_backward ? STATUS_BACKWARD : STATUS_ORDINARY,
                    time_ns);
    const struct failure *shortage = announced.open_shortage;
    if (UNLIKELY(shortage))
        note_life_after(shortage, site.stack);
}

bool block_is_tensor(const struct group *group) {
    return group->source.kind == KIND_POOL && group->attribution.is_for_cache && options.tensors;
}
