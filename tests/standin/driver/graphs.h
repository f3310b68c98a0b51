/* Dependencies are not kept: a graph's nodes run one after another, in the order they were added.
 */
#pragma once

#include "streams.h"

struct CUgraphNode_st {
    struct handle handle;
    CUgraphNode prev, next;
    struct work work;
    CUgraph child;
};

struct CUgraph_st {
    struct handle handle;
    CUgraphNode nodes;
};

struct CUgraphExec_st {
    struct handle handle;
    CUgraph graph;
    bool frees_on_launch;
};

CUgraph graph_create(void);
CUgraphNode graph_add(CUgraph graph, const struct work *work);
CUresult graph_instantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags);
CUresult graph_run(CUstream stream, CUgraph graph, bool frees_on_launch);

/* The address is fixed now, and the memory taken at each launch. */
struct work graph_memory_plan(size_t size, int device);
CUresult graph_memory_allocate(const struct work *work);
