/* Whose line a call, a tensor or a wait is. The backward pass runs on a thread with no line of the
 * user's, so it is given the forward line that it differentiates. Each function keeps errno. */
#pragma once

#include "stack/python.h"

struct call_site {
    const struct stack *stack; /* NULL once the table is full */
    bool is_backward;          /* the stack is that of the forward line which is differentiated */
};

/* Of a tensor: the Python frames alone, or the native ones if there are none. */
struct call_site call_site_of(struct walker *walker, const struct arch_return_point *caller);

/* The same for a launch, a copy or a wait. NULL on a library's or a framework's own thread. */
const struct stack *call_site_line(struct walker *walker, const struct arch_return_point *caller,
                                   bool from_lookup);

/* `own`, continued by the forward line if this is a backward pass. */
const struct stack *call_site_add_forward(struct walker *walker, const struct stack *own,
                                          enum stack_request request);

/* A node of an autograd graph: the framework's number for the thread that made it, and that
 * thread's number for the node. */
struct node_name {
    uint64_t thread, number;
};

void call_site_note_node(struct walker *walker, const struct arch_return_point *caller,
                         struct node_name name);

/* In the frame of the call that runs a node, for as long as it does. */
struct node_run {
    uintptr_t seal; /* shows that no longjmp has left this frame */
    struct node_run *outer;
    const struct stack *forward, *python_at_start;
    struct python_position start;
};

/* With no name, the node only stores the gradient of the one before it. Returns whether the
 * forward line is known. */
bool call_site_enter_node(struct walker *walker, struct node_run *run,
                          const struct node_name *name);
void call_site_leave_node(struct walker *walker, struct node_run *run);
/* The innermost node that this thread is running, or NULL. */
struct node_run *call_site_node(const struct walker *walker);
