#include "record/graphs.h"
#include "base/hash.h"
#include "decoders/decoders.h"
#include "gpu/capture.h"
#include "gpu/graph_walk.h"
#include "observers/nvtx_ranges.h"
#include "observers/work.h"

static CUresult begin_capture(void) {
    capture_beginning();
    CUresult status = call_forward(current_call());
    capture_begun(status == CUDA_SUCCESS);
    return status;
}

CUresult on_begin_capture(CUstream stream) {
    return begin_capture();
}

CUresult on_begin_capture_v2(CUstream stream, CUstreamCaptureMode mode) {
    return begin_capture();
}

CUresult on_begin_capture_to_graph(CUstream stream, CUgraph graph, const CUgraphNode *dependencies,
                                   const CUgraphEdgeData *edges, size_t count,
                                   CUstreamCaptureMode mode) {
    return begin_capture();
}

/* Some failures end the capture too. Missing one only makes later launches ask their stream. */
CUresult on_end_capture(CUstream stream, CUgraph *graph) {
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS || status == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
        capture_ended();
    return status;
}

CUresult on_graph_add_alloc(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                            size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *allocation) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS)
        graph_note_allocation(allocation->dptr, call_source(call, KIND_GRAPH, NO_DEVICE));
    return status;
}

CUresult on_graph_add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           size_t count, CUgraphNodeParams *parameters) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS && parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        graph_note_allocation(parameters->alloc.dptr, call_source(call, KIND_GRAPH, NO_DEVICE));
    return status;
}

CUresult on_graph_add_node_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                              const CUgraphEdgeData *edges, size_t count,
                              CUgraphNodeParams *parameters) {
    return on_graph_add_node(node, graph, dependencies, count, parameters);
}

CUresult on_instantiate_with_flags(CUgraphExec *executable, CUgraph graph,
                                   unsigned long long flags) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS)
        graph_inspect(*executable, graph, call_stack(call));
    return status;
}

CUresult on_instantiate(CUgraphExec *executable, CUgraph graph, CUgraphNode *failed_node, char *log,
                        size_t log_size) {
    return on_instantiate_with_flags(executable, graph, 0);
}

CUresult on_instantiate_with_params(CUgraphExec *executable, CUgraph graph,
                                    CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
    return on_instantiate_with_flags(executable, graph, 0);
}

CUresult on_graph_update_v2(CUgraphExec executable, CUgraph graph,
                            CUgraphExecUpdateResultInfo *result) {
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS)
        graph_inspect(executable, graph, NULL);
    return status;
}

CUresult on_graph_update(CUgraphExec executable, CUgraph graph, CUgraphNode *failed_node,
                         CUgraphExecUpdateResult *result) {
    return on_graph_update_v2(executable, graph, NULL);
}

CUresult on_graph_exec_destroy(CUgraphExec executable) {
    graph_destroy((uintptr_t)executable);
    return call_forward(current_call());
}

CUresult on_graph_launch(CUgraphExec executable, CUstream stream) {
    enum { STRATA_PER_SITE = 16 }; /* one line often instantiates graphs of very different sizes */
    struct call *call = current_call();
    uintptr_t handle = (uintptr_t)executable;
    struct work_key key = {graph_stack(handle), WORK_GRAPH,
                           (uint32_t)(hash_mix(0, handle) % STRATA_PER_SITE)};
    range_set_kernel(call, "graph");
    CUresult status = submit(call, &(struct submission){.key = key, .stream = stream});
    if (status == CUDA_SUCCESS && !capture_takes(call_stream(call, stream)))
        graph_launched(handle, call_time(call));
    return status;
}
