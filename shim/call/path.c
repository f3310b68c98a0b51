#include "call/path.h"

#include "call/stages.h"
#include "support/process.h"

#include <errno.h>

int call_forward(struct call *call) {
    return call_forward_inline(call);
}

int call_forward_unusually(struct call *call) {
    if (!call->target)
        return call->status;
    event_forwarding(call);
    errno = call->program_errno;
    int status = arch_forward(call->target, call->frame, call->words);
    call->program_errno = errno;
    return status;
}

ALWAYS_INLINE int decode(struct call *call, const struct hook *hook) {
    struct call *interrupted = here.decoding;
    here.decoding = call;
    int status = arch_forward(LOAD(hook->decoder), call->frame, call->words);
    here.decoding = interrupted;
    *call->thread->errno_address = call->program_errno;
    return status;
}

/* The decoder runs as if the call were still to be made, and forwarding gives it that status. */
COLD static void decode_after_failure(struct call *call, const struct hook *hook, int status) {
    call->target = NULL;
    call->status = status;
    thread_mark_call_unusual();
    if (LOAD(hook->decoder))
        decode(call, hook);
}

ALWAYS_INLINE int perform(struct call *call, const struct hook *hook, bool is_open) {
    if (is_open ? LOAD(hook->always_decodes) : LOAD(hook->decoder) != NULL)
        return decode(call, hook);
    int status = call_forward_inline(call);
    if (UNLIKELY(status != 0))
        decode_after_failure(call, hook, status);
    return status;
}

ALWAYS_INLINE void describe_outermost(struct outermost *outermost, const struct hook *hook,
                                      const struct arch_return_point *caller, bool recorded) {
    here.getter = NULL;
    outermost->hook = hook;
    outermost->innermost = LOAD(hook->function);
    STORE(outermost->function, outermost->innermost);
    outermost->caller = caller;
    outermost->return_address = caller->address;
    outermost->stack_is_known = false;
    outermost->recorded = recorded;
}

/* A getter's stub leaves that to whoever needs it. */
COLD static void describe_getter(void) {
    describe_outermost(&here.thread->outermost, here.getter, arch_return_point_at(here.frame),
                       true);
    STORE(here.thread->outermost.start_ns, 0);
}

ALWAYS_INLINE int run_outermost(struct call *call, const struct hook *hook, bool is_open) {
    struct thread *thread = call->thread;
    struct outermost *outermost = &thread->outermost;
    here.frame = (uintptr_t)&call->frame->caller.address;
    atomic_signal_fence(memory_order_seq_cst);
    describe_outermost(outermost, hook, &call->frame->caller, call->recorded);
    call->enclosing = NULL;

    struct call_total *total = (void *)((char *)thread->totals + LOAD(hook->total_offset));
    bool is_timed = is_open || (call->recorded && !function_is_trivial(call->function));
    int64_t start_ns = is_timed ? quick_clock_ns(&thread->clock) : 0, host_ns = 0;
    if (is_open || call->recorded)
        ADD_UNSHARED(total->count, 1);
    STORE(outermost->start_ns, start_ns);
    STORE(outermost->is_running, is_timed);
    if (!is_open && is_timed && labels_are_wanted)
        thread_mark_call_unusual();

    int status = perform(call, hook, is_open);

    if (is_timed) {
        host_ns = quick_clock_ns(&thread->clock) - start_ns;
        ADD_UNSHARED(total->host_ns, host_ns);
        STORE(outermost->is_running, false);
        event_call_took(call, host_ns);
    }
    if (UNLIKELY(status != here.usual_status))
        event_unusual_call_ended(call, status, host_ns);
    here.frame = THREAD_IS_IDLE;
    return status;
}

ALWAYS_INLINE int run_inner(struct call *call, const struct hook *hook, bool is_open) {
    struct outermost *outermost = &call->thread->outermost;
    call->enclosing = outermost->innermost;
    outermost->innermost = call->function;
    /* Another interposer has sent this call through the shim twice. Decode only the first. */
    bool repeated =
        UNLIKELY(call->enclosing == call->function) && call->function->family != FAMILY_LOOKUP;
    int status = repeated ? call_forward(call) : perform(call, hook, is_open);
    outermost->innermost = call->enclosing;
    if (UNLIKELY(status != 0))
        event_inner_call_failed(call, status);
    return status;
}

ALWAYS_INLINE void start_call(struct call *call, const struct hook *hook,
                              const struct arch_frame *frame, const void *target) {
    call->function = LOAD(hook->function);
    call->thread = here.thread;
    call->program_errno = *here.thread->errno_address;
    call->words = call->function->words;
    call->target = target;
    call->frame = frame;
}

__attribute__((no_sanitize("address", "thread"))) ALWAYS_INLINE bool outermost_can_return(void) {
    return arch_return_point_at(here.frame)->address == here.thread->outermost.return_address;
}

HOT int call_enter(const struct hook *hook, const struct arch_frame *frame) {
    struct call call;
    if (UNLIKELY(locks_held))
        return call_run(hook, frame, LOAD(hook->target));
    if (here.frame == THREAD_IS_IDLE) {
        start_call(&call, hook, frame, LOAD(hook->target));
        call.recorded = true;
        return run_outermost(&call, hook, true);
    }
    /* So near, the outermost call's frame is sure to be readable. */
    if (UNLIKELY(here.frame - (uintptr_t)(frame + 1) >= ARCH_PAGE_SIZE &&
                 (here.frame < (uintptr_t)(frame + 1) ||
                  !walker_covers(&here.thread->walker, here.frame))) ||
        UNLIKELY(here.getter || !outermost_can_return()))
        return call_run(hook, frame, LOAD(hook->target));
    start_call(&call, hook, frame, LOAD(hook->target));
    call.recorded = here.thread->outermost.recorded;
    return run_inner(&call, hook, true);
}

/* A longjmp or a cancellation leaves a call without the shim's knowing. A call on another stack may
 * be a signal handler's, and says nothing by its position. */
static bool is_inside_outermost(const struct arch_frame *frame) {
    const struct walker *walker = &here.thread->walker;
    bool on_own_stack = walker_covers(walker, here.frame);
    if (on_own_stack
            ? walker_covers(walker, (uintptr_t)frame) && here.frame < (uintptr_t)(frame + 1)
            : here.frame == (uintptr_t)&frame->caller.address || !process_can_read(here.frame))
        return false;
    if (here.getter)
        describe_getter();
    return outermost_can_return();
}

/* A function of unknown signature gets a fixed number of words, or as many as the stack has left.
 */
static unsigned words_to_forward(const struct function *function, const struct arch_frame *frame) {
    if (function->words != UNKNOWN_WORDS)
        return function->words;
    uintptr_t first = (uintptr_t)frame->stack,
              last = (uintptr_t)&frame->stack[ARCH_STACK_WORDS - 1];
    uintptr_t last_page = last & -(uintptr_t)ARCH_PAGE_SIZE;
    bool all_there = first > last_page ||
                     (this_thread() && walker_covers(&here.thread->walker, last)) ||
                     process_can_read(last);
    return arch_every_register_and(all_there ? ARCH_STACK_WORDS
                                             : (last_page - first) / sizeof *frame->stack);
}

static int run_checked(struct call *call, const struct hook *hook) {
    struct thread *thread = call->thread = here.thread;
    bool is_inner = thread_is_in_call() && is_inside_outermost(call->frame);
    if (thread_is_in_call() && !is_inner)
        event_call_abandoned(thread);
    const struct function *outermost = is_inner ? call_outermost(call) : call->function;
    call->recorded =
        session.state == SESSION_RECORDING && thread->totals && outermost->family != FAMILY_LOOKUP;
    if (call->recorded)
        session_note_route(LOAD(hook->route));
    return is_inner ? run_inner(call, hook, false) : run_outermost(call, hook, false);
}

/* Without memory for a record, a thread still settles its frees: they must not become leaks. */
__attribute__((noinline)) static int run_without_record(struct call *call,
                                                        const struct hook *hook) {
    struct observers temporary = {.thread.errno_address = &errno};
    here.thread = &temporary.thread;
    here.frame = THREAD_IS_IDLE;
    int status = run_checked(call, hook);
    here.frame = THREAD_HAS_NO_RECORD;
    here.thread = call->thread = NULL;
    return status;
}

int call_run(const struct hook *hook, const struct arch_frame *frame, const void *target) {
    struct call call = {
        .function = LOAD(hook->function), .program_errno = errno, .target = target, .frame = frame};
    call.words = words_to_forward(call.function, frame);
    /* From a signal handler, or the exit that it began: recording would wait for our own lock. */
    if (locks_held) {
        if (!function_is_trivial(call.function))
            session.was_interrupted = true;
        errno = call.program_errno;
        return arch_forward(target, frame, call.words);
    }
    if (this_thread())
        return run_checked(&call, hook);
    struct thread *thread = thread_attach(sizeof(struct observers));
    if (!thread)
        return run_without_record(&call, hook);
    event_thread_began(thread);
    return run_checked(&call, hook);
}

int call_leave_getter(int status) {
    if (here.getter)
        describe_getter();
    struct call call = {.function = LOAD(here.thread->outermost.function),
                        .thread = here.thread,
                        .recorded = !locks_held};
    event_unusual_call_ended(&call, status, 0);
    here.frame = THREAD_IS_IDLE;
    return status;
}

int call_inner_getter_failed(const struct hook *hook, int status) {
    if (here.getter)
        describe_getter();
    struct call call = {.function = LOAD(hook->function),
                        .enclosing = here.thread->outermost.innermost,
                        .thread = here.thread,
                        .recorded = here.thread->outermost.recorded && !locks_held};
    event_inner_call_failed(&call, status);
    return status;
}

const struct function *call_innermost(void) {
    if (!thread_is_in_call())
        return NULL;
    return here.getter ? LOAD(here.getter->function) : here.thread->outermost.innermost;
}
