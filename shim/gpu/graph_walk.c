#include "gpu/graph_walk.h"

#include "base/arena.h"
#include "base/heap.h"
#include "gpu/driver.h"
#include "record/graphs.h"

typedef LIST(struct allocation) step_list;

/* Nodes come in the order they were added, which is one order in which they can run. */
static void add_steps(struct arena *arena, CUgraph graph, step_list *steps) {
    size_t count = 0;
    if (!DRIVER_OK(cuGraphGetNodes, graph, NULL, &count) || count == 0)
        return;
    CUgraphNode *nodes = arena_alloc(arena, count * sizeof(CUgraphNode));
    if (!DRIVER_OK(cuGraphGetNodes, graph, nodes, &count))
        return;
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type;
        CUDA_MEM_ALLOC_NODE_PARAMS allocation;
        CUdeviceptr freed;
        CUgraph child;
        if (!DRIVER_OK(cuGraphNodeGetType, nodes[i], &type))
            continue;
        if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
            DRIVER_OK(cuGraphMemAllocNodeGetParams, nodes[i], &allocation))
            *LIST_ADD(arena, *steps) =
                (struct allocation){.address = allocation.dptr,
                                    .bytes = (int64_t)allocation.bytesize,
                                    .source.device = allocation.poolProps.location.id};
        else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE &&
                 DRIVER_OK(cuGraphMemFreeNodeGetParams, nodes[i], &freed))
            *LIST_ADD(arena, *steps) = (struct allocation){.address = freed};
        else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
                 DRIVER_OK(cuGraphChildGraphNodeGetGraph, nodes[i], &child))
            add_steps(arena, child, steps);
    }
}

static void define(struct arena *arena, void *argument) {
    const struct built_graph *built = argument;
    step_list steps = {0};
    if (graph_any_allocation())
        add_steps(arena, built->graph, &steps);
    graph_define((uintptr_t)built->executable, built->stack, steps.items, steps.count);
}

void graph_inspect(struct built_graph built) {
    if (!with_arena(define, &built))
        STORE(heap_exhausted, true);
}
