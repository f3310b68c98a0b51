#pragma once

#include "gpu/cuda_api.h"
#include "stack/stack.h"

struct built_graph {
    CUgraphExec executable;
    CUgraph graph;
    const struct stack *stack;
};

/* Tells the record of executable graphs which memory nodes this one was made from. */
void graph_inspect(struct built_graph built);
