#include "entry.h"

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *after, size_t count,
                                   const struct cudaKernelNodeParams *launch) {
    ENTER(NEED_CONTEXT);
    VALID(launch);
    CUfunction kernel;
    TRY(kernel_of(launch->func, &kernel));
    dim3 grid = launch->gridDim, block = launch->blockDim;
    CUDA_KERNEL_NODE_PARAMS same = {
        kernel,  grid.x,  grid.y,  grid.z,
        block.x, block.y, block.z, .sharedMemBytes = launch->sharedMemBytes};
    FORWARD(cuGraphAddKernelNode, node, graph, after, count, &same);
}

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphCreate, graph, flags);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphDestroy, graph);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphGetNodes, graph, nodes, count);
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                  const cudaGraphNode_t *after, size_t count) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphAddEmptyNode, node, graph, after, count);
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *after, size_t count,
                                       cudaGraph_t child) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphAddChildGraphNode, node, graph, after, count, child);
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                     const cudaGraphNode_t *after, size_t count,
                                     struct cudaMemAllocNodeParams *request) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphAddMemAllocNode, node, graph, after, count,
            (CUDA_MEM_ALLOC_NODE_PARAMS *)request);
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                    const cudaGraphNode_t *after, size_t count, void *pointer) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphAddMemFreeNode, node, graph, after, count, DEVICE(pointer));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                 unsigned long long flags) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphInstantiateWithFlags, executable, graph, flags);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph,
                                          unsigned long long flags) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphInstantiateWithFlags, executable, graph, flags);
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo *result) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphExecUpdate, executable, graph, (CUgraphExecUpdateResultInfo *)result);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuGraphExecDestroy, executable);
}
