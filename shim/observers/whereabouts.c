#include "observers/whereabouts.h"

#include "observers/callbacks.h"
#include "stack/python_threads.h"
#include "support/peek.h"
#include "support/process.h"

#include <sys/syscall.h>
#include <unistd.h>

struct interruption interruption_by(const void *context, bool is_own_failure) {
    return (struct interruption){(pid_t)syscall(SYS_gettid), walk_start_of_signal(context),
                                 is_own_failure};
}

struct candidate {
    struct whereabouts found;
    const struct thread *record;
    uintptr_t python_state;
};
typedef LIST(struct candidate) candidate_list;

static struct candidate *candidate_for(struct arena *arena, candidate_list *all, pid_t thread) {
    struct candidate *candidate =
        thread ? LIST_AT(arena, *all, &thread, sizeof thread) : LIST_ADD(arena, *all);
    candidate->found.thread = thread;
    return candidate;
}

static candidate_list list_candidates(struct arena *arena, pid_t interrupted) {
    candidate_list all = {0};
    python_thread_list in_python = python_threads(arena);
    candidate_for(arena, &all, process.pid);
    if (interrupted)
        candidate_for(arena, &all, interrupted);
    THREAD_EACH (thread)
        if (thread->in_use)
            candidate_for(arena, &all, LOAD(thread->id))->record = thread;
    LIST_EACH (thread, in_python)
        candidate_for(arena, &all, thread->id)->python_state = thread->state;
    INTERN_EACH (const struct callback, callback, callback_table)
        if (callback->start_ns)
            candidate_for(arena, &all, callback->thread);
    return all;
}

/* Returns whether the thread is in a call. */
static bool walk_call(struct candidate *candidate, bool may_lock, struct stack *stack) {
    struct call_under_way call = thread_call(candidate->record);
    struct walk_start at = {.pc = call.return_address};
    struct here theirs;
    struct arch_return_point point;
    if (!call.function)
        return false;
    if (peek(&theirs, LOAD(candidate->record->here_address), sizeof theirs) &&
        peek(&point, (uintptr_t)arch_return_point_at(theirs.frame), sizeof point) &&
        point.address == at.pc) {
        at.sp = (uintptr_t)(arch_return_point_at(theirs.frame) + 1);
        at.frame_pointer = point.frame_pointer;
        stack->from_lookup = hook_is_bound(theirs.hook) && LOAD(theirs.hook->route) == ROUTE_DRIVER;
    }
    stack->native_count = (uint16_t)other_thread_walk(at, may_lock, stack->frames);
    if (thread_call(candidate->record).start_ns != call.start_ns)
        stack->native_count = stack->native_count > 0; /* the callers may have changed */
    candidate->found.call = call.function;
    candidate->found.start_ns = call.start_ns;
    return true;
}

static const struct stack *stack_of(struct arena *arena, struct candidate *candidate,
                                    struct interruption interruption, bool may_lock) {
    struct stack *stack = arena_alloc(
        arena, sizeof *stack + (MOST_NATIVE_FRAMES + MOST_PYTHON_FRAMES) * sizeof *stack->frames);
    pid_t thread = candidate->found.thread;
    bool is_interrupted = thread && thread == interruption.thread;
    bool is_in_call = candidate->record && walk_call(candidate, may_lock, stack);
    python_frame_list python = {0};
    if (candidate->python_state)
        python = python_frames_of(arena, candidate->python_state, MOST_PYTHON_FRAMES);
    candidate->found.has_failed = is_interrupted && interruption.is_own_failure;
    if (!is_in_call && (python.count == 0 || candidate->found.has_failed))
        stack->native_count =
            (uint16_t)(is_interrupted ? other_thread_walk(interruption.at, may_lock, stack->frames)
                                      : other_thread_walk_asleep(thread, may_lock, stack->frames));
    LIST_EACH (frame, python)
        stack->frames[stack->native_count + stack->python_count++] = (uintptr_t)frame;
    return stack;
}

static whereabouts_list find(struct arena *arena, struct interruption interruption, bool may_lock,
                             bool only_givers) {
    candidate_list candidates = list_candidates(arena, interruption.thread);
    whereabouts_list all = {0};
    LIST_EACH (candidate, candidates) {
        candidate->found.gives_work = candidate->record && LOAD(candidate->record->gives_work);
        if (only_givers && !candidate->found.gives_work && candidate->found.thread != process.pid)
            continue;
        const struct stack *stack = stack_of(arena, candidate, interruption, may_lock);
        candidate->found.stack = stack;
        if (candidate->found.call || stack->native_count || stack->python_count)
            *LIST_ADD(arena, all) = candidate->found;
    }
    return all;
}

whereabouts_list whereabouts_of_threads(struct arena *arena, struct interruption interruption,
                                        bool may_lock) {
    return find(arena, interruption, may_lock, false);
}

whereabouts_list whereabouts_of_givers(struct arena *arena) {
    return find(arena, (struct interruption){0}, true, true);
}
