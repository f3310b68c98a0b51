/* The one path that every intercepted call takes. */
#include "hooks/call.h"

#include "base/clock.h"
#include "base/process.h"
#include "gpu/nvtx.h"
#include "hooks/habits.h"
#include "hooks/lifecycle.h"
#include "hooks/outcome.h"
#include "hooks/ranges.h"
#include "hooks/timeline.h"

#include <errno.h>

static bool on_own_stack(const struct thread *thread, uintptr_t address) {
    return address >= thread->stack_start && address < thread->stack_end;
}

static const struct stack *capture(const struct call *call, unsigned most_frames, bool expendable) {
    const struct call *outermost = call->outermost;
    return stack_capture(&(struct stack_request){
        .caller = outermost->caller,
        .stack_end = on_own_stack(call->thread, (uintptr_t)outermost->caller)
                         ? call->thread->stack_end
                         : UINTPTR_MAX,
        .most_frames = most_frames,
        .from_lookup = outermost->function->api == API_DRIVER && hook_is_bound(outermost->hook),
        .with_python = most_frames == MOST_NATIVE_FRAMES,
        .expendable = expendable,
    });
}

const struct stack *call_stack(struct call *call) {
    struct call *outermost = call->outermost;
    if (!outermost->stack_known)
        outermost->stack = capture(call, MOST_NATIVE_FRAMES, false);
    outermost->stack_known = true;
    return outermost->stack;
}

const struct stack *call_short_stack(const struct call *call, unsigned most_frames) {
    return capture(call, most_frames, true);
}

const struct stack *call_expendable_stack(const struct call *call) {
    return capture(call, MOST_NATIVE_FRAMES, true);
}

int64_t call_time(const struct call *call) {
    int64_t start_ns = call->outermost->start_ns;
    return (start_ns ? start_ns : clock_ns()) - session.start_ns;
}

struct source call_source(struct call *call, enum kind kind, int device) {
    const struct function *outermost = call->outermost->function;
    return (struct source){.stack = call_stack(call),
                           .call = function_symbol(outermost),
                           .device = device,
                           .kind = (uint8_t)kind,
                           .by_library = outermost->api > API_RUNTIME};
}

int call_forward(struct call *call) {
    if (UNLIKELY(nvtx_listening))
        range_open(call);
    if (call->function->api == API_DRIVER)
        call->thread->log[0] = '\0'; /* of the shim's own calls */
    errno = call->program_errno;
    int status = arch_forward(call->target, call->arguments);
    call->program_errno = errno;
    if (UNLIKELY(status != 0) && call->function->api == API_DRIVER)
        outcome_keep_log(call->thread);
    return status;
}

static void enter_outermost(struct call *call) {
    struct thread *thread = call->thread;
    thread->log[0] = thread->inner_message[0] = '\0';
    if (!call->recorded)
        return;
    thread_count_call(thread, call->hook->row, function_symbol(call->function));
    if (family_is_trivial(call->function->family))
        return;
    call->start_ns = clock_ns();
    STORE(thread->inside_since_ns, call->start_ns);
    STORE(thread->inside, function_symbol(call->function));
}

static void leave_outermost(struct call *call, int status) {
    if (!call->start_ns)
        return;
    int64_t host_ns = clock_ns() - call->start_ns;
    ADD_UNSHARED(call->thread->totals[call->hook->row].host_ns, host_ns);
    if (call->claim.is_made)
        habits_charge(&call->claim, host_ns);
    if (UNLIKELY(timeline_is_on))
        timeline_add_call(call, status, host_ns);
    STORE(call->thread->inside, NULL);
    if (UNLIKELY(nvtx_listening))
        range_close(call);
}

static int run(struct call *call) {
    struct thread *thread = call->thread;
    const struct function *function = call->function;
    call->parent = thread->call;
    call->outermost = call->parent ? call->parent->outermost : call;
    /* Another interposer between our export and our hook: the outer one has the facts. */
    bool repeated = call->parent && call->parent->function == function;
    thread->call = call;

    if (UNLIKELY(session.state == SESSION_IDLE))
        lifecycle_note_call(function);
    call->recorded = session.state == SESSION_RECORDING && thread->totals &&
                     call->outermost->function->family != FAMILY_LOOKUP;
    if (call->recorded)
        session_note_route(call->hook->route);
    if (!call->parent)
        enter_outermost(call);

    bool decoded = function->decoder && (!repeated || function->family == FAMILY_LOOKUP);
    int status = decoded ? arch_forward(function->decoder, call->arguments) : call_forward(call);

    if (!call->parent)
        leave_outermost(call, status);
    if (UNLIKELY(status != 0 || call->inner_status != 0) && call->recorded)
        outcome_record(call, status);
    thread->call = call->parent;
    errno = call->program_errno;
    return status;
}

/* Without memory for a record, a thread still settles its frees: they must not become leaks. */
__attribute__((noinline)) static int run_unrecorded(struct call *call) {
    struct thread temporary = {0};
    call->thread = this_thread = &temporary;
    int status = run(call);
    call->thread = this_thread = NULL;
    return status;
}

/* Forwarding copies a fixed number of words, and a coroutine's stack may end before that. */
static void keep_within_stack(const struct thread *thread, struct arch_arguments *arguments,
                              uint64_t spare[ARCH_STACK_WORDS]) {
    uintptr_t first = (uintptr_t)arguments->stack;
    uintptr_t last = (uintptr_t)(arguments->stack + ARCH_STACK_WORDS - 1);
    uintptr_t last_page = last & -(uintptr_t)ARCH_PAGE_SIZE;
    if (first > last_page || (thread && on_own_stack(thread, last)) || process_can_read(last))
        return;
    for (size_t i = 0; i < (last_page - first) / sizeof *spare; i++)
        spare[i] = arguments->stack[i];
    arguments->stack = spare;
}

int dispatch_call(struct hook *hook, struct arch_arguments *arguments,
                  const struct arch_return_point *caller);
int dispatch_call(struct hook *hook, struct arch_arguments *arguments,
                  const struct arch_return_point *caller) {
    uint64_t spare[ARCH_STACK_WORDS];
    struct call call = {.hook = hook, .arguments = arguments, .caller = caller};
    call.program_errno = errno;
    call.target = hook->target;
    if (UNLIKELY(!call.target) && !(call.target = export_resolve(hook, caller->address))) {
        errno = call.program_errno;
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    call.function = &functions[LOAD(hook->row)];
    call.thread = this_thread ? this_thread : thread_attach(function_count);
    keep_within_stack(call.thread, arguments, spare);
    return call.thread ? run(&call) : run_unrecorded(&call);
}

typedef int getter(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

__attribute__((noinline)) static int getter_by_long_path(const uint64_t given[5], struct hook *hook,
                                                         const struct arch_return_point *caller) {
    static const uint64_t no_stack_arguments[ARCH_STACK_WORDS];
    struct arch_arguments arguments = {.stack = no_stack_arguments};
    memcpy(arguments.integers, given, 5 * sizeof *given);
    return dispatch_call(hook, &arguments, caller);
}

/* Thousands of these a training step: no clock, lock, allocation or unwinding. */
int dispatch_getter(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, struct hook *hook);
int dispatch_getter(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, struct hook *hook) {
    struct thread *thread = this_thread;
    getter *target = (getter *)hook->target;
    if (UNLIKELY(!thread || !thread->totals || !target || LOAD(session.state) != SESSION_RECORDING))
        return getter_by_long_path((uint64_t[]){a, b, c, d, e}, hook, __builtin_frame_address(0));

    size_t row = LOAD(hook->row);
    struct call call;
    call.function = &functions[row];
    call.hook = hook;
    call.caller = __builtin_frame_address(0);
    call.thread = thread;
    call.parent = thread->call;
    call.outermost = call.parent ? call.parent->outermost : &call;
    call.range_open = call.labelled = call.stack_known = call.has_operands = false;
    call.inner_status = 0;
    call.start_ns = 0;
    call.making_handle = NULL;
    if (!call.parent) {
        thread_count_call(thread, row, function_symbol(call.function));
        session_note_route(LOAD(hook->route));
        thread->log[0] = thread->inner_message[0] = '\0';
    }
    thread->call = &call;
    int status = target(a, b, c, d, e);
    if (UNLIKELY(status != 0 || call.inner_status != 0)) {
        int program_errno = errno;
        if (call.function->api == API_DRIVER)
            outcome_keep_log(thread);
        outcome_record(&call, status);
        errno = program_errno;
    }
    thread->call = call.parent;
    return status;
}
