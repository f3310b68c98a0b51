#include "observers/host.h"

#include "base/clock.h"
#include "observers/wait_kind.h"
#include "report/preparations.h"
#include "stack/python_threads.h"
#include "support/process.h"
#include "support/tasks.h"

DETAIL_TABLE(sampled_native_stacks, "native stacks at which the GPU idled");

/* The thread that the GPU waits for. */
struct host {
    pid_t id;
    const struct thread *record; /* may be NULL */
    python_frame_list frames;
    const struct stack *line;
    uintptr_t state; /* its PyThreadState, or 0 */
};

static struct host python_host(struct arena *arena, pid_t id, uintptr_t state) {
    python_frame_list frames = python_frames_of(arena, state, MOST_PYTHON_FRAMES);
    return (struct host){id, .state = state, .frames = frames,
                         .line = stack_of_frames(frames.items, frames.count)};
}

static struct host main_host(struct arena *arena) {
    python_thread_list threads = python_threads(arena);
    LIST_EACH (thread, threads)
        if (thread->id == process.pid)
            return python_host(arena, thread->id, thread->state);
    return (struct host){0};
}

/* A backward pass comes first, since the thread that began it only waits. Otherwise it is the
 * thread that gave work and called CUDA last, and one of Python's before any other. One that is at
 * no line of the user's, such as a pool's worker or JAX's launcher, waits for the main thread. */
static struct host find_host(struct arena *arena) {
    const struct thread *latest = NULL;
    int64_t latest_ns = -1;
    THREAD_EACH (thread) {
        const struct stack *forward = thread->in_use ? thread->walker.running_forward : NULL;
        if (forward)
            return (struct host){.record = thread, .line = forward};
        int64_t called_ns = LOAD(thread->outermost.start_ns);
        int order = latest ? !!thread->python_state - !!latest->python_state : 1;
        if (thread->in_use && thread->gives_work && (order ? order > 0 : called_ns > latest_ns)) {
            latest = thread;
            latest_ns = called_ns;
        }
    }
    if (!latest)
        return (struct host){0};
    uintptr_t state = latest->python_state;
    struct host host = state ? python_host(arena, 0, state) : (struct host){0};
    host.id = LOAD(latest->id);
    host.record = latest;
    if (!modules_python || stack_has_users_python_frame(host.line) || host.id == process.pid)
        return host;
    struct host of_main = main_host(arena);
    return stack_has_users_python_frame(of_main.line) ? of_main : host;
}

/* By a part of the path of any frame. The first row that matches applies. */
static const struct {
    const char *path, *function; /* the second is the start of its name */
    enum host_activity activity;
} python_activities[] = {
    {"/triton/compiler/compiler.py", "compile", HOST_COMPILING},
    {"/triton/compiler/compiler.py", "_init_handles", HOST_COMPILING},
    {"/triton/runtime/jit.py", "_do_compile", HOST_COMPILING},
    {"/triton/runtime/build.py", "", HOST_COMPILING},
    {"/triton/runtime/autotuner.py", "_bench", HOST_COMPILING},
    {"/torch/_dynamo/convert_frame.py", "_compile", HOST_COMPILING},
    {"/torch/_dynamo/symbolic_convert.py", "", HOST_COMPILING},
    {"/torch/_inductor/compile_fx.py", "compile_fx", HOST_COMPILING},
    {"/torch/_inductor/compile_fx.py", "_compile_fx", HOST_COMPILING},
    {"/torch/_inductor/runtime/triton_heuristics.py", "autotune", HOST_COMPILING},
    {"/jax/_src/compiler.py", "", HOST_COMPILING},
    {"/jax/_src/interpreters/mlir.py", "", HOST_COMPILING},
    {"/jax/_src/interpreters/partial_eval.py", "trace_to_jaxpr", HOST_COMPILING},
    {"/cupy/cuda/compiler.py", "", HOST_COMPILING},
    {"/numba/core/compiler_lock.py", "", HOST_COMPILING},
    {"/jax/_src/array.py", "_value", HOST_LAUNCHING}, /* JAX's own threads fetch the result */
    {"/torch/utils/data/", "", HOST_LOADING_DATA},
    {"-packages/datasets/", "", HOST_LOADING_DATA},
    {"/torch/serialization.py", "", HOST_USING_FILES},
    {"/torch/distributed/checkpoint/", "", HOST_USING_FILES},
    {"-packages/safetensors/", "", HOST_USING_FILES},
};

static enum host_activity activity_by_frames(python_frame_list frames) {
    for (size_t i = 0; i < LENGTH(python_activities); i++)
        LIST_EACH (frame, frames)
            if (strstr(frame->key.file, python_activities[i].path) &&
                starts_with(frame->key.function, python_activities[i].function) &&
                !same_text(frame->key.function, "<module>"))
                return python_activities[i].activity;
    return NO_HOST_ACTIVITY;
}

/* The kernel's letter: 'S' for a sleep, and 'D' for a wait for a disk. */
static char state_of(pid_t thread) {
    char line[128];
    const char *name_end = task_read(thread, "stat", line, sizeof line) ? strrchr(line, ')') : NULL;
    return name_end && name_end[1] ? name_end[2] : 'R';
}

/* A wait for a queue, a pipe or the network may be a server's for its next request. A training
 * loop has no requests. */
static enum host_activity activity_of_sleeper(struct arena *arena, const struct host *host,
                                              const struct loop *loop) {
    struct stack *stack = arena_alloc(arena, sizeof *stack + host->frames.count * sizeof(uint64_t));
    LIST_EACH (frame, host->frames)
        stack->frames[stack->python_count++] = (uintptr_t)frame;
    enum wait_kind kind = wait_kind_of(&(struct whereabouts){host->id, .stack = stack});
    if (kind == WAITS_FOR_TIME)
        return HOST_SLEEPING;
    return kind == WAITS_FOR_LOCK || loop->is_training ? HOST_BLOCKED : HOST_AWAITING_REQUEST;
}

const struct function *thread_long_call(const struct thread *thread) {
    const int64_t shortest_ns = 100 * MICROSECOND;
    int64_t now_ns = clock_ns();
    struct call_under_way call = thread_call(thread);
    return now_ns - call.start_ns > shortest_ns ? call.function : NULL;
}

/* A quick call is a part of launching, as cuBLASLt's choice of an algorithm usually is. */
static struct host_place place_in_call(const struct host *host) {
    const struct function *function = thread_long_call(host->record);
    struct host_place place = {host->line, .activity = HOST_LAUNCHING};
    const struct preparation *preparation = function ? preparation_of(function->symbol) : NULL;
    if (preparation)
        return (struct host_place){host->line, preparation->activity, .call = function->symbol};
    if (function && (function->family == FAMILY_ALLOCATE || function->family == FAMILY_FREE))
        place.activity = HOST_ALLOCATING;
    return place;
}

/* The collector stops every thread that wants to run Python. A wait for the GIL is placed at the
 * line of the thread that holds it. */
static struct host_place place_in_interpreter(struct arena *arena, const struct host *host,
                                              bool is_running) {
    struct python_interpreter python = python_interpreter();
    if (!host->state || (!python.is_collecting && python.gil_holder == host->state))
        return (struct host_place){0};
    bool awaits_gil = !is_running && awaited_futex(host->id) - python.gil < python.gil_size;
    if (python.is_collecting &&
        (awaits_gil || !python.gil_holder || python.gil_holder == host->state))
        return (struct host_place){host->line, .activity = HOST_COLLECTING_GARBAGE};
    if (!awaits_gil)
        return (struct host_place){0};
    return (struct host_place){python.gil_holder ? python_host(arena, 0, python.gil_holder).line
                                                 : NULL,
                               .activity = HOST_AWAITING_GIL};
}

static enum host_activity activity_by_state(struct arena *arena, const struct host *host,
                                            const struct loop *loop) {
    if (!host->id)
        return host->line ? HOST_LAUNCHING : HOST_COMPUTING;
    char state = state_of(host->id);
    if (state == 'S')
        return activity_of_sleeper(arena, host, loop);
    return state == 'D' ? HOST_USING_FILES : HOST_COMPUTING;
}

/* A named cause of the host's is one more test here, and one more value of the enum. What a
 * compiler does, its collections too, is compiling. */
static struct host_place place_of(struct arena *arena, const struct host *host,
                                  const struct loop *loop) {
    struct host_place named = {host->line, .activity = activity_by_frames(host->frames)};
    if (named.activity == HOST_COMPILING)
        return named;
    if (host->record && LOAD(host->record->outermost.return_address))
        return named.activity ? named : place_in_call(host);
    if (!loop)
        return named;
    /* A running thread would lose its processor to this, so it gets only one reading of /proc. */
    bool is_running = host->id && state_of(host->id) == 'R';
    struct host_place held = place_in_interpreter(arena, host, is_running);
    if (held.activity)
        return held;
    if (is_running && !named.activity)
        named.activity = HOST_COMPUTING;
    return named.activity
               ? named
               : (struct host_place){host->line, .activity = activity_by_state(arena, host, loop)};
}

static const struct stack *native_stack(struct arena *arena, const struct host *host,
                                        const struct loop *loop) {
    struct stack *stack =
        arena_alloc(arena, sizeof *stack + MOST_NATIVE_FRAMES * sizeof *stack->frames);
    stack->native_count = (uint16_t)other_thread_walk_asleep(host->id, true, stack->frames);
    if (!stack->native_count && loop->thread == host->record && loop->has_footholds)
        stack->native_count = (uint16_t)other_thread_walk_running(&loop->footholds, stack->frames);
    size_t size = sizeof *stack + stack->native_count * sizeof *stack->frames;
    return stack->native_count ? intern(&sampled_native_stacks, stack, size, size) : NULL;
}

/* What pthread_getcpuclockid() gives, for a thread that is known by its id. */
static int64_t cpu_ns_of(pid_t thread) {
    enum { THREAD_CLOCK = 6 };
    struct timespec used = {0};
    clock_gettime((clockid_t)(~(unsigned)thread << 3 | THREAD_CLOCK), &used);
    return used.tv_sec * SECOND + used.tv_nsec;
}

struct host_sample host_sample(struct arena *arena, const struct loop *loop) {
    struct host host = find_host(arena);
    struct host_sample sample = {host.line, .place = place_of(arena, &host, loop)};
    if (!loop)
        return sample;
    enum host_activity activity = sample.place.activity;
    if (activity == HOST_SLEEPING)
        sample.cpu_ns = cpu_ns_of(host.id);
    if (host.id && host.frames.count == 0 && activity != HOST_LAUNCHING &&
        activity != HOST_AWAITING_REQUEST)
        sample.place.stack = native_stack(arena, &host, loop);
    return sample;
}
