/* Functions of drivers after CUDA 13.0. They are counted under the names of older ones. */
#include "../entry.h"

#include "../../recent.h"

CUresult cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                                     CUmemcpyAttributes *attributes, CUstream stream) {
    return cuMemcpyBatchAsync(&to, &from, &size, 1, attributes, &(size_t){0}, 1, stream);
}

CUresult cuMemcpy3DWithAttributesAsync(CUDA_MEMCPY3D_BATCH_OP *plan, unsigned long long flags,
                                       CUstream stream) {
    return cuMemcpy3DBatchAsync(1, plan, flags, stream);
}

CUresult cuLaunchHostFunc_v2(CUstream stream, CUhostFn function, void *data, unsigned mode) {
    return cuLaunchHostFunc(stream, function, data);
}

/* Here it only adds to the graph. */
CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       CUgraphRecaptureCallback callback, void *data) {
    return cuStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0, mode);
}

/* It has no per-thread twin. */
#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM
CUresult cuGraphAddNode_v3(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *request) {
    return cuGraphAddNode(node, graph, dependencies, edges, count, request);
}
#endif
