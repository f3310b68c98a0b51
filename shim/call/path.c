/* The one path that every intercepted call takes. */
#include "record/call.h"

#include "base/clock.h"
#include "base/lock.h"
#include "failures/outcome.h"
#include "gpu/nvtx.h"
#include "observers/advice.h"
#include "observers/nvtx_ranges.h"
#include "observers/timeline.h"
#include "start.h"
#include "support/process.h"

#include <errno.h>

static bool on_own_stack(const struct thread *thread, uintptr_t address) {
    return address >= thread->stack_start && address < thread->stack_end;
}

ALWAYS_INLINE const struct stack *capture(const struct call *call, struct stack_request request) {
    const struct call *outermost = call->outermost;
    bool is_on_own_stack = on_own_stack(call->thread, (uintptr_t)outermost->caller);
    request.caller = outermost->caller;
    request.stack_end = is_on_own_stack ? call->thread->stack_end : UINTPTR_MAX;
    request.memos = call->thread->memos;
    request.with_python = request.most_frames == MOST_NATIVE_FRAMES;
    request.from_lookup = outermost->function->api == API_DRIVER && hook_is_bound(outermost->hook);
    return stack_capture(&request);
}

const struct stack *call_stack(struct call *call) {
    struct call *outermost = call->outermost;
    if (!outermost->stack_known)
        outermost->stack = capture(call, (struct stack_request){.most_frames = MOST_NATIVE_FRAMES});
    outermost->stack_known = true;
    return outermost->stack;
}

const struct stack *call_caller(const struct call *call) {
    return capture(call, (struct stack_request){.most_frames = 1, .expendable = true});
}

const struct stack *call_short_stack(const struct call *call) {
    enum { FRAMES = 6 }; /* enough to pass nvcc's stubs and a wrapper or two */
    return capture(call, (struct stack_request){
                             .most_frames = FRAMES, .expendable = true, .only_from_program = true});
}

const struct stack *call_expendable_stack(const struct call *call) {
    return capture(call,
                   (struct stack_request){.most_frames = MOST_NATIVE_FRAMES, .expendable = true});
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

ALWAYS_INLINE int forward(const struct call *call, const void *function) {
    const uint64_t *given = call->arguments->integers;
    if (!call->function->in_registers)
        return arch_forward(function, call->arguments);
    return ((int (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t))function)(
        given[0], given[1], given[2], given[3], given[4], given[5]);
}

int call_forward(struct call *call) {
    if (UNLIKELY(nvtx_listening))
        range_open(call);
    if (call->function->api == API_DRIVER)
        call->thread->log[0] = '\0'; /* of the shim's own calls */
    int *errno_address = call->thread->errno_address;
    *errno_address = call->program_errno;
    int status = forward(call, call->target);
    call->program_errno = *errno_address;
    if (UNLIKELY(status != 0) && call->function->api == API_DRIVER)
        outcome_keep_log(call->thread);
    return status;
}

/* Cheaper than zeroing the whole call, most of which an inner one never uses. */
ALWAYS_INLINE void start_outermost(struct call *call) {
    call->range_open = call->labelled = call->stack_known = call->has_operands = false;
    call->start_ns = 0;
    call->making_handle = NULL;
    call->thread->log[0] = call->thread->inner_message[0] = '\0';
}

ALWAYS_INLINE void enter_outermost(struct call *call) {
    struct thread *thread = call->thread;
    start_outermost(call);
    call->claim = (struct claim){0};
    if (!call->recorded)
        return;
    thread_count_call(thread, call->hook->row, function_symbol(call->function));
    if (family_is_trivial(call->function->family))
        return;
    call->start_ns = clock_ns();
    STORE(thread->inside_since_ns, call->start_ns);
    STORE(thread->inside, function_symbol(call->function));
}

ALWAYS_INLINE void leave_outermost(struct call *call, int status) {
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

ALWAYS_INLINE int run(struct call *call) {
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
    int status = decoded ? forward(call, function->decoder) : call_forward(call);

    if (!call->parent)
        leave_outermost(call, status);
    if (UNLIKELY(status != 0 || call->inner_status != 0) && call->recorded)
        outcome_record(call, status);
    thread->call = call->parent;
    *thread->errno_address = call->program_errno;
    return status;
}

/* Without memory for a record, a thread still settles its frees: they must not become leaks. */
__attribute__((noinline)) static int run_unrecorded(struct call *call) {
    struct thread temporary = {.errno_address = &errno};
    call->thread = this_thread = &temporary;
    int status = run(call);
    call->thread = this_thread = NULL;
    return status;
}

/* From a signal handler, or the exit that it began: recording would wait for our own lock. */
__attribute__((noinline)) static int pass_through(const struct call *call) {
    session.was_interrupted = true;
    errno = call->program_errno;
    return forward(call, call->target);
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
    struct call call;
    call.hook = hook;
    call.arguments = arguments;
    call.caller = caller;
    call.inner_status = 0;
    call.thread = this_thread;
    call.program_errno = UNLIKELY(!call.thread) ? errno : *call.thread->errno_address;
    call.target = hook->target;
    if (UNLIKELY(!call.target) && !(call.target = export_resolve(hook, caller->address))) {
        errno = call.program_errno;
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    call.function = &functions[LOAD(hook->row)];
    if (UNLIKELY(!call.thread))
        call.thread = this_thread ? this_thread : thread_attach(function_count);
    if (!call.function->in_registers)
        keep_within_stack(call.thread, arguments, spare);
    // NOLINTBEGIN(clang-analyzer-core.StackAddressEscape): the stub never reads `arguments` again
    if (UNLIKELY(locks_held))
        return pass_through(&call);
    return UNLIKELY(!call.thread) ? run_unrecorded(&call) : run(&call);
    // NOLINTEND(clang-analyzer-core.StackAddressEscape)
}

typedef int getter(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

__attribute__((noinline)) static int getter_by_long_path(const uint64_t given[5], struct hook *hook,
                                                         const struct arch_return_point *caller) {
    static const uint64_t no_stack_arguments[ARCH_STACK_WORDS];
    struct arch_arguments arguments = {.stack = no_stack_arguments};
    memcpy(arguments.integers, given, 5 * sizeof *given);
    return dispatch_call(hook, &arguments, caller);
}

__attribute__((noinline)) static void record_getters_outcome(struct call *call, int status) {
    int program_errno = errno;
    if (call->function->api == API_DRIVER)
        outcome_keep_log(call->thread);
    outcome_record(call, status);
    errno = program_errno;
}

__attribute__((noinline)) static void record_inner_getter(const struct hook *hook, int status) {
    struct thread *thread = this_thread;
    struct call call = {.function = &functions[LOAD(hook->row)],
                        .hook = hook,
                        .thread = thread,
                        .parent = thread->call,
                        .outermost = thread->call->outermost};
    record_getters_outcome(&call, status);
}

/* Thousands of these a training step: no clock, lock, allocation or unwinding. */
int dispatch_getter(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, struct hook *hook);
int dispatch_getter(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, struct hook *hook) {
    struct thread *thread = this_thread;
    getter *target = (getter *)hook->target;
    if (UNLIKELY(!thread || !thread->totals || !target || LOAD(session.state) != SESSION_RECORDING))
        return getter_by_long_path((uint64_t[]){a, b, c, d, e}, hook, __builtin_frame_address(0));
    if (thread->call) {
        int status = target(a, b, c, d, e);
        if (UNLIKELY(status != 0))
            record_inner_getter(hook, status);
        return status;
    }

    size_t row = LOAD(hook->row);
    struct call call;
    call.function = &functions[row];
    call.hook = hook;
    call.caller = __builtin_frame_address(0);
    call.thread = thread;
    call.outermost = &call;
    call.inner_status = 0;
    start_outermost(&call);
    if (UNLIKELY(!LOAD(thread->totals[row].symbol))) {
        thread_count_call(thread, row, function_symbol(call.function));
        session_note_route(LOAD(hook->route));
    } else {
        ADD_UNSHARED(thread->totals[row].count, 1);
    }
    thread->call = &call;
    int status = target(a, b, c, d, e);
    if (UNLIKELY(status != 0 || call.inner_status != 0))
        record_getters_outcome(&call, status);
    thread->call = NULL;
    return status;
}
