#include "gpu/graph_walk.h"

#include "base/arena.h"
#include "base/heap.h"
#include "gpu/driver.h"
#include "gpu/kernels.h"
#include "gpu/memory.h"
#include "record/graphs.h"
#include "record/work.h"

DETAIL_TABLE(captured_nodes, "captured launches");

/* The driver reuses a node's handle, so the kernel tells whether the record is still that node's.
 */
struct captured_node {
    CUgraphNode handle;
    _Atomic(const char *) kernel;
    _Atomic(const struct stack *) line;
};

APART void graph_note_captured(CUstream stream, const char *kernel, const struct stack *line) {
    CUstreamCaptureStatus status;
    const CUgraphNode *newest = NULL;
    const CUgraphEdgeData *edges;
    size_t count = 0;
    if (!DRIVER_OK(cuStreamGetCaptureInfo_v3, stream, &status, NULL, NULL, &newest, &edges,
                   &count) ||
        status != CU_STREAM_CAPTURE_STATUS_ACTIVE || count != 1)
        return;
    struct captured_node *node = intern(&captured_nodes, newest, sizeof(CUgraphNode), sizeof *node);
    if (node) {
        node->kernel = kernel;
        node->line = line;
    }
}

struct contents {
    LIST(struct allocation) steps;
    LIST(struct graph_kernel) kernels;
};

static void add_kernel(struct arena *arena, CUgraphNode node, struct contents *contents) {
    CUDA_KERNEL_NODE_PARAMS launch = {0};
    struct graph_kernel key = {.kernel = "(unnamed kernel)"};
    const struct captured_node *captured = intern_find(&captured_nodes, &node, sizeof(CUgraphNode));
    if (DRIVER_OK(cuGraphKernelNodeGetParams_v2, node, &launch))
        key.kernel = kernel_name(launch.func ? launch.func : (CUfunction)launch.kern);
    key.size_class = size_class_of((uint64_t)launch.gridDimX * launch.gridDimY * launch.gridDimZ *
                                   launch.blockDimX * launch.blockDimY * launch.blockDimZ);
    if (captured && captured->kernel == key.kernel)
        key.captured_at = captured->line;
    struct graph_kernel *kernel = LIST_AT(arena, contents->kernels, &key, sizeof key);
    *kernel = (struct graph_kernel){key.kernel, key.captured_at, key.size_class, kernel->count + 1};
}

/* Nodes come in the order they were added, which is one order in which they can run. */
static void add_nodes(struct arena *arena, CUgraph graph, struct contents *contents) {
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
        if (type == CU_GRAPH_NODE_TYPE_KERNEL)
            add_kernel(arena, nodes[i], contents);
        else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
                 DRIVER_OK(cuGraphMemAllocNodeGetParams, nodes[i], &allocation))
            *LIST_ADD(arena, contents->steps) = (struct allocation){
                .address = allocation.dptr,
                .bytes = (int64_t)allocation.bytesize,
                .source.device = location_device(allocation.poolProps.location)};
        else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE &&
                 DRIVER_OK(cuGraphMemFreeNodeGetParams, nodes[i], &freed))
            *LIST_ADD(arena, contents->steps) = (struct allocation){.address = freed};
        else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
                 DRIVER_OK(cuGraphChildGraphNodeGetGraph, nodes[i], &child))
            add_nodes(arena, child, contents);
    }
}

static void define(struct arena *arena, void *argument) {
    const struct built_graph *built = argument;
    struct contents contents = {0};
    add_nodes(arena, built->graph, &contents);
    graph_define((uintptr_t)built->executable, built->stack, contents.steps.items,
                 contents.steps.count);
    struct graph_kernels *kernels =
        arena_alloc(arena, sizeof *kernels + contents.kernels.count * sizeof *kernels->items);
    LIST_EACH (kernel, contents.kernels)
        kernels->items[kernels->count++] = *kernel;
    graph_set_kernels((uintptr_t)built->executable, kernels);
}

void graph_inspect(struct built_graph built) {
    if (!with_arena(define, &built))
        STORE(heap_exhausted, true);
}
