/* A call through a closed hook. */
#include "call/path.h"
#include "observers/label.h"
#include "record/session.h"
#include "routes/routes.h"
#include "start.h"
#include "support/own_stack.h"

#include <errno.h>

static uint8_t state_for(const struct hook *hook) {
    const struct function *function = LOAD(hook->function);
    uint8_t guard = hook->is_settled ? 0 : HOOK_GUARDED;
    if (session.state != SESSION_RECORDING || function->family == FAMILY_LOOKUP ||
        function->words == UNKNOWN_WORDS)
        return HOOK_CLOSED;
    if (function->flags & IS_PURE && !guard)
        return HOOK_PASSES;
    if (function_is_trivial(function))
        return HOOK_OPEN_GETTER | guard;
    /* Until the driver is seen, only the runtime's decoders can tell that it is being missed. */
    bool needs_decoder = LOAD(hook->decoder) && !LOAD(session.route_used[ROUTE_DRIVER]);
    return labels_are_wanted || needs_decoder ? HOOK_CLOSED : HOOK_OPEN_CALL | guard;
}

/* Asks twice, since another thread may be closing every hook just now. */
static void open_if_ready(struct hook *hook) {
    uint8_t state = state_for(hook);
    if (state == HOOK_CLOSED || state == LOAD(hook->state) ||
        !LOAD(session.route_used[LOAD(hook->route)]))
        return;
    hook->state = state;
    if (state_for(hook) != state)
        hook->state = HOOK_CLOSED;
}

static void start(void *hook) {
    start_if_first_use(LOAD(((struct hook *)hook)->function));
}

int route_enter(struct hook *hook, const struct arch_frame *frame) {
    int program_errno = errno;
    arch_finish_loads(); /* a bound hook was filled in before the pointer that led here */
    const void *target =
        hook->is_settled ? hook->target : export_resolve(hook, frame->caller.address);
    if (target && session.state == SESSION_IDLE && !locks_held &&
        LOAD(hook->function)->family != FAMILY_LOOKUP)
        run_with_room(start, hook);
    errno = program_errno;
    if (!target)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!LOAD(hook->total_offset))
        STORE(hook->total_offset,
              place_for_total(LOAD(hook->function)) * sizeof(struct call_total));
    int status = call_run(hook, frame, target);
    if (status == 0 || !(LOAD(hook->function)->flags & IS_PURE))
        open_if_ready(hook);
    return status;
}
