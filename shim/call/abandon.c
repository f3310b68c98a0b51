/* Notices a call that will never return: one that is unwound, or left by a jump or exit(). */
#include "call/stages.h"
#include "process/signal_stack.h"
#include "record/session.h"
#include "support/loader.h"

#include <errno.h>
#include <stdlib.h>
#include <unwind.h>

static void abandon_call(void) {
    if (!thread_is_in_call())
        return;
    event_call_abandoned(here.thread);
    STORE(here.thread->outermost.return_address, 0);
    /* Without totals, the record was a temporary one in the call's own frames. */
    here.frame = here.totals ? THREAD_IS_IDLE : THREAD_HAS_NO_RECORD;
}

/* The personality routine of an outermost call's frame in entry.S. Its other arguments belong to
 * the program's unwinder, which need not be ours. */
_Unwind_Reason_Code call_unwound(int version, _Unwind_Action actions);
_Unwind_Reason_Code call_unwound(int version, _Unwind_Action actions) {
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        abandon_call();
    return _URC_CONTINUE_UNWIND;
}

struct jump {
    uintptr_t target;
    bool passed_call, leaves_call;
};

static _Unwind_Reason_Code follow_jump(struct _Unwind_Context *frame, void *data) {
    struct jump *jump = data;
    uintptr_t stack_pointer = _Unwind_GetCFA(frame);
    if (jump->passed_call)
        jump->leaves_call = jump->target <= stack_pointer;
    else if (stack_pointer == (uintptr_t)(call_return_point() + 1))
        jump->passed_call = true;
    return jump->passed_call && jump->target < stack_pointer ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* Only a jump to one of the call's own callers ends it. Any other stays inside the call, or
 * switches to a fiber that may switch back. */
static void note_jump(uintptr_t target) {
    struct jump jump = {.target = target};
    int saved_errno = errno;
    _Unwind_Backtrace(follow_jump, &jump);
    if (jump.leaves_call)
        abandon_call();
    errno = saved_errno;
}

/* Each is looked up early: a jump often starts in a signal handler, where a lookup is not safe. */
#define WATCH_JUMPS(name)                                                     \
    static _Atomic(void *) next_##name;                                       \
    __attribute__((constructor)) static void find_##name(void) {              \
        loader_next(&next_##name, #name);                                     \
    }                                                                         \
    __attribute__((noreturn)) void name(jmp_buf env, int val);                \
    EXPORTED BEFORE_SANITIZERS void name(jmp_buf env, int val) {              \
        signal_stack_restore();                                               \
        if (thread_is_in_call())                                              \
            note_jump(arch_jump_target(env));                                 \
        ((void (*)(jmp_buf, int))loader_next(&next_##name, #name))(env, val); \
        __builtin_unreachable();                                              \
    }

WATCH_JUMPS(longjmp)
WATCH_JUMPS(_longjmp)
WATCH_JUMPS(siglongjmp)
WATCH_JUMPS(__longjmp_chk)

static _Atomic(void *) next_setcontext, next_exit;

__attribute__((constructor)) static void find_next_functions(void) {
    loader_next(&next_exit, "exit");
    loader_next(&next_setcontext, "setcontext");
}

EXPORTED int setcontext(const ucontext_t *ucp) {
    signal_stack_restore();
    if (thread_is_in_call())
        note_jump(arch_context_target(ucp));
    return ((__typeof__(setcontext) *)loader_next(&next_setcontext, "setcontext"))(ucp);
}

/* If a signal handler exits, the exit handlers' calls are not part of the interrupted one. That one
 * may hold the driver's locks, so setting `exiting` early keeps the shim from asking the driver. */
EXPORTED BEFORE_SANITIZERS void exit(int status) {
    if (thread_is_in_call())
        session.exiting = true;
    abandon_call();
    ((__typeof__(exit) *)loader_next(&next_exit, "exit"))(status);
    __builtin_unreachable();
}
