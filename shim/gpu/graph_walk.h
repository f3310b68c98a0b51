#pragma once

#include "gpu/cuda_api.h"
#include "stack/stack.h"

/* Tells the record of executable graphs which memory nodes this one was made from. */
void graph_inspect(CUgraphExec executable, CUgraph graph, const struct stack *stack);
