#include "stack/doer.h"

#include "base/hash.h"

#include <errno.h>

enum { NODE_BITS = 17 };

__attribute__((no_sanitize("address", "thread"))) static const struct node_run *
node_under_way(const struct walker *walker) {
    const struct node_run *run = walker->node_run;
    bool is_open = run && LIKELY((uintptr_t)run > (uintptr_t)__builtin_frame_address(0)) &&
                   LIKELY(walker_covers(walker, (uintptr_t)run)) &&
                   LIKELY(run->seal == ~(uintptr_t)run);
    return is_open ? run : NULL;
}

/* A hook of the user's, or a forward line that a checkpoint repeats, speaks for itself. */
APART static struct doer doer_in_node(const struct node_run *run, const struct stack *python) {
    bool is_own = python != run->python_at_start && stack_has_users_python_frame(python);
    return (struct doer){is_own || !run->forward ? python : run->forward, is_own || run->forward};
}

APART static const struct stack *
native_stack(struct walker *walker, const struct arch_return_point *caller, unsigned wishes) {
    int saved_errno = errno;
    const struct stack *stack = stack_capture(walker, caller, wishes);
    errno = saved_errno;
    return stack;
}

struct doer doer_of_now(struct walker *walker, const struct arch_return_point *caller,
                        unsigned wishes) {
    const struct node_run *run = node_under_way(walker);
    if (run && LIKELY(run->forward) && LIKELY(python_is_at(&run->start)))
        return (struct doer){run->forward, true};
    struct doer doer = {stack_of_python(walker), false};
    if (run && UNLIKELY(doer.stack || !run->forward))
        doer = doer_in_node(run, doer.stack);
    else if (run)
        doer = (struct doer){run->forward, true};
    if (UNLIKELY(!doer.stack))
        doer.stack = native_stack(walker, caller, wishes);
    return doer;
}

HOT APART const struct stack *doer_apart(struct walker *walker,
                                         const struct arch_return_point *caller, unsigned wishes) {
    return doer_of_now(walker, caller, wishes).stack;
}

COLD const struct stack *doer_add_forward(struct walker *walker, const struct stack *own,
                                          unsigned wishes) {
    const struct node_run *run = node_under_way(walker);
    const struct stack *whole = own && run && run->forward && !stack_has_users_python_frame(own)
                                    ? stack_with_forward(own, run->forward, wishes)
                                    : NULL;
    return whole ? whole : own;
}

/* The newest nodes. `check` is the name and the stack XORed: a reader that races sees a miss. */
struct node {
    atomic_uint_least64_t check;
    _Atomic(const struct stack *) stack;
};
static PER_PROCESS _Atomic(struct node *) nodes;

static struct node *slot_of(struct node_name name) {
    return &nodes[(hash_mix(0, name.thread) + name.number) & ((1 << NODE_BITS) - 1)];
}

static uint64_t check_of(struct node_name name, const struct stack *stack) {
    return hash_mix(hash_mix(0, name.thread), name.number) ^ (uintptr_t)stack;
}

/* Written at once: or else the first thousand steps of a job would each fault a page in. */
COLD static bool make_nodes(void) {
    int saved_errno = errno;
    struct node *none = NULL, *fresh = pages_alloc(sizeof *fresh << NODE_BITS);
    if (fresh)
        memset(fresh, 0, sizeof *fresh << NODE_BITS);
    if (fresh && !atomic_compare_exchange_strong(&nodes, &none, fresh))
        pages_free(fresh, sizeof *fresh << NODE_BITS);
    errno = saved_errno;
    return nodes;
}

void doer_note_node(struct walker *walker, const struct arch_return_point *caller,
                    struct node_name name) {
    if (UNLIKELY(!nodes) && !make_nodes())
        return;
    const struct stack *stack = doer_of_now(walker, caller, STACK_OF_DOER).stack;
    struct node *node = slot_of(name);
    atomic_store_explicit(&node->stack, stack, memory_order_release);
    STORE(node->check, check_of(name, stack));
}

static const struct stack *forward_of(struct node_name name) {
    if (UNLIKELY(!nodes))
        return NULL;
    const struct node *node = slot_of(name);
    const struct stack *stack = node->stack;
    return LOAD(node->check) == check_of(name, stack) ? stack : NULL;
}

bool doer_enter_node(struct walker *walker, struct node_run *run, const struct node_name *name) {
    run->start = python_mark();
    run->python_at_start = UNLIKELY(run->start.has_frames) ? stack_of_python(walker) : NULL;
    if (name)
        walker->last_forward = forward_of(*name);
    run->seal = ~(uintptr_t)run;
    run->outer = walker->node_run;
    run->forward = walker->last_forward;
    walker->node_run = run;
    atomic_store_explicit(&walker->running_forward, run->forward, memory_order_release);
    return run->forward;
}

void doer_leave_node(struct walker *walker, struct node_run *run) {
    run->seal = 0;
    walker->node_run = run->outer;
    walker->last_forward = run->forward;
    STORE(walker->running_forward, NULL);
}

bool doer_is_in_node(const struct walker *walker) {
    return node_under_way(walker);
}
