#include "stack/call_site.h"

#include "base/hash.h"
#include "support/keep_errno.h"

#include <errno.h>

enum { NODE_BITS = 17 };

__attribute__((no_sanitize("address", "thread"))) struct node_run *
call_site_node(const struct walker *walker) {
    struct node_run *run = walker->node_run;
    bool is_open = run && LIKELY((uintptr_t)run > (uintptr_t)__builtin_frame_address(0)) &&
                   LIKELY(walker_covers(walker, (uintptr_t)run)) &&
                   LIKELY(run->seal == ~(uintptr_t)run);
    return is_open ? run : NULL;
}

/* The stack is NULL if Python has no frames here, and no forward line is known. */
static struct call_site python_site(struct walker *walker) {
    const struct node_run *run = call_site_node(walker);
    if (run && LIKELY(run->forward) && LIKELY(python_is_at(&run->start)))
        return (struct call_site){run->forward, true};
    const struct stack *python = stack_of_python(walker);
    if (!run)
        return (struct call_site){python, false};
    /* A hook of the user's, or a forward line that a checkpoint repeats, keeps its own frames. */
    bool is_own = python != run->python_at_start && stack_has_users_python_frame(python);
    return (struct call_site){is_own || !run->forward ? python : run->forward,
                              is_own || run->forward};
}

struct call_site call_site_of(struct walker *walker, const struct arch_return_point *caller) {
    struct call_site site = python_site(walker);
    if (UNLIKELY(!site.stack))
        site.stack = stack_capture(walker, caller, STACK_OF_DETAIL, false);
    return site;
}

HOT APART const struct stack *
call_site_line(struct walker *walker, const struct arch_return_point *caller, bool from_lookup) {
    const struct stack *stack = python_site(walker).stack;
    if (LIKELY(stack) || !caller_is_program(caller))
        return stack;
    return stack_capture(walker, caller, STACK_OF_LINE, from_lookup);
}

COLD const struct stack *call_site_add_forward(struct walker *walker, const struct stack *own,
                                               enum stack_request request) {
    int saved_errno = errno;
    const struct node_run *run = call_site_node(walker);
    const struct stack *whole = own && run && run->forward && !stack_has_users_python_frame(own)
                                    ? stack_with_forward(own, run->forward, request)
                                    : NULL;
    errno = saved_errno;
    return whole ? whole : own;
}

/* The forward lines of the newest nodes. `check` is the node's name XOR its stack, so a reader
 * that races a writer sees a miss. */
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

/* The table is written at once, or the first thousand steps would each fault a page in. */
COLD static bool make_nodes(void) {
    KEEP_ERRNO;
    struct node *none = NULL, *fresh = pages_alloc(sizeof *fresh << NODE_BITS);
    if (fresh)
        memset(fresh, 0, sizeof *fresh << NODE_BITS);
    if (fresh && !atomic_compare_exchange_strong(&nodes, &none, fresh))
        pages_free(fresh, sizeof *fresh << NODE_BITS);
    return nodes;
}

void call_site_note_node(struct walker *walker, const struct arch_return_point *caller,
                         struct node_name name) {
    if (UNLIKELY(!nodes) && !make_nodes())
        return;
    const struct stack *stack = call_site_of(walker, caller).stack;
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

bool call_site_enter_node(struct walker *walker, struct node_run *run,
                          const struct node_name *name) {
    run->start = python_position();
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

void call_site_leave_node(struct walker *walker, struct node_run *run) {
    run->seal = 0;
    walker->node_run = run->outer;
    walker->last_forward = run->forward;
    STORE(walker->running_forward, NULL);
}
