/* Launches of kernels, host functions and graphs, and the capture of them. */
#include "../capture.h"
#include "../graphs.h"
#include "../kernels.h"

static CUresult launch_with(CUfunction kernel, void **parameters, const CUlaunchConfig *shape) {
    struct work work;
    CUstream stream = shape->hStream;
    RESOLVE(stream);
    TRY(kernel_work(kernel, stream->context, shape, &work));
    if (work.behaviour.takes_gate && parameters)
        stream_hold(stream, parameters[0]);
    TRY(stream_submit(stream, &work));
    return settings.launches_block && !stream->capture ? stream_wait(stream) : CUDA_SUCCESS;
}

static CUresult launch(CUfunction kernel, const CUlaunchConfig *shape) {
    return launch_with(kernel, NULL, shape);
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
    ENTER(NEED_LOCK);
    return launch_with(kernel, parameters,
                       &(CUlaunchConfig){grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                         shared_bytes, stream, NULL, 0});
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *shape, CUfunction kernel, void **parameters,
                          void **extra) {
    ENTER(NEED_LOCK);
    VALID(shape);
    return launch(kernel, shape);
}

CUresult cuLaunchCooperativeKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **parameters) {
    ENTER(NEED_LOCK);
    REQUIRE((double)grid_x * grid_y * grid_z * block_x * block_y * block_z <= MOST_RESIDENT_THREADS,
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    return launch(kernel, &(CUlaunchConfig){grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                            shared_bytes, stream, NULL, 0});
}

/* These have no per-thread twins. */
#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM
CUresult cuLaunchGridAsync(CUfunction kernel, int width, int height, CUstream stream) {
    ENTER(NEED_LOCK);
    return launch(kernel, &(CUlaunchConfig){(unsigned)width, (unsigned)height, 1, 1, 1, 1,
                                            .hStream = stream});
}

CUresult cuLaunchGrid(CUfunction kernel, int width, int height) {
    return cuLaunchGridAsync(kernel, width, height, NULL);
}

CUresult cuLaunch(CUfunction kernel) {
    return cuLaunchGrid(kernel, 1, 1);
}
#endif

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    VALID(function);
    return stream_submit(
        stream,
        &(struct work){.type = CU_GRAPH_NODE_TYPE_HOST, .function = function, .data = data});
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *executable, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
    ENTER(NEED_CONTEXT);
    VALID(parameters);
    parameters->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return graph_instantiate(executable, graph, parameters->flags);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    VALID(handle_is(executable, HANDLE_EXECUTABLE));
    TRY(capture_check_use(stream));
    REQUIRE(!stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return graph_run(stream, executable->graph, executable->frees_on_launch);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    return capture_begin(stream, NULL, mode);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph,
                                     const CUgraphNode *dependencies, const CUgraphEdgeData *edges,
                                     size_t count, CUstreamCaptureMode mode) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    VALID(handle_is(graph, HANDLE_GRAPH));
    return capture_begin(stream, graph, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    return capture_end(stream, graph);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    return capture_status(stream, status);
}

/* The newest node of the capture stands for the stream's. */
CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **newest,
                                const CUgraphEdgeData **edges, size_t *count) {
    static const CUgraphEdgeData plain;
    ENTER(NEED_LOCK);
    RESOLVE(stream);
    TRY(capture_status(stream, status));
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    CUgraphNode first = stream->capture->graph->nodes;
    if (id)
        *id = stream->capture->id;
    if (graph)
        *graph = stream->capture->graph;
    if (newest)
        *newest = first ? &first->prev : NULL;
    if (edges)
        *edges = &plain;
    if (count)
        *count = first != NULL;
    return CUDA_SUCCESS;
}
