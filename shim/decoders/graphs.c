#include "decoders/decoders.h"
#include "gpu/capture.h"

CUresult on_begin_capture(CUstream stream) {
    capture_beginning();
    CUresult status = call_forward(current_call());
    capture_begun(status == CUDA_SUCCESS);
    return status;
}

/* Other failures may end the capture too. Missing one only costs later launches a query. */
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
        event_graph_will_allocate(call, allocation->dptr);
    return status;
}

CUresult on_graph_add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           size_t count, CUgraphNodeParams *parameters) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS && parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        event_graph_will_allocate(call, parameters->alloc.dptr);
    if (status == CUDA_SUCCESS && parameters->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
        event_may_be_recorded_unseen();
    return status;
}

CUresult on_graph_add_node_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                              const CUgraphEdgeData *edges, size_t count,
                              CUgraphNodeParams *parameters) {
    return on_graph_add_node(node, graph, dependencies, count, parameters);
}

CUresult on_instantiate(CUgraphExec *executable, CUgraph graph, CUgraphNode *failed_node, char *log,
                        size_t log_size) {
    struct call *call = current_call();
    size_t bytes;
    CUresult status = event_driver_takes(call, context_current(), &bytes);
    if (status == CUDA_SUCCESS) {
        acquired_in_context(call, KIND_GRAPH_EXEC, (uintptr_t)*executable, bytes);
        event_graph_built(call, *executable, graph, true);
    }
    return status;
}

CUresult on_graph_update(CUgraphExec executable, CUgraph graph, CUgraphNode *failed_node,
                         CUgraphExecUpdateResult *result) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS)
        event_graph_built(call, executable, graph, false);
    return status;
}

CUresult on_graph_exec_destroy(CUgraphExec executable) {
    event_graph_ending(executable);
    return event_driver_gives_back(current_call(), KIND_GRAPH_EXEC, (uintptr_t)executable);
}

CUresult on_graph_launch(CUgraphExec executable, CUstream stream) {
    struct call *call = current_call();
    return event_launch_graph(
        call, &(struct submission){WORK_GRAPH, executable, .stream = call_stream(call, stream)});
}
