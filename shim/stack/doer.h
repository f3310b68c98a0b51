/* The line that something frequent is charged to: a tensor, a launch, a wait. */
#pragma once

#include "stack/python.h"

struct doer {
    const struct stack *stack; /* NULL once the table is full */
    bool is_backward;          /* the stack is that of the forward line which is differentiated */
};

/* Under Python, its frames alone. Otherwise the native frames that the wishes ask for. Keeps
 * errno. */
struct doer doer_of_now(struct walker *walker, const struct arch_return_point *caller,
                        unsigned wishes);

/* The backward pass runs on a thread with no line of the user's, so its forward line is added. */
const struct stack *doer_add_forward(struct walker *walker, const struct stack *own,
                                     unsigned wishes);

/* The stack of doer_of_now(), from outside the caller's own hot code. */
const struct stack *doer_apart(struct walker *walker, const struct arch_return_point *caller,
                               unsigned wishes);

/* A node of an autograd graph: the framework's number for the thread that made it, and that
 * thread's number for the node. */
struct node_name {
    uint64_t thread, number;
};

void doer_note_node(struct walker *walker, const struct arch_return_point *caller,
                    struct node_name name);

/* In the frame of the call that runs a node, for as long as it does. */
struct node_run {
    uintptr_t seal; /* an exception can end the run unseen */
    struct node_run *outer;
    const struct stack *forward, *python_at_start;
    struct python_mark start;
};

/* With no name, the node only stores the gradient of the one before it. Returns whether the
 * forward line is known. */
bool doer_enter_node(struct walker *walker, struct node_run *run, const struct node_name *name);
void doer_leave_node(struct walker *walker, struct node_run *run);
bool doer_is_in_node(const struct walker *walker);
