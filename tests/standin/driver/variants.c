/* Other ABI variants of functions defined elsewhere, under whose names they are counted. */
#define __CUDA_API_VERSION_INTERNAL
#include "entry.h"

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
    return cuCtxCreate_v4(context, NULL, flags, device);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned flags, CUdevice device) {
    return cuCtxCreate_v4(context, NULL, flags, device);
}

CUresult cuCtxGetDevice(CUdevice *device) {
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxSynchronize(void) {
    return cuCtxSynchronize_v2(NULL);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    return cuEventElapsedTime_v2(milliseconds, start, end);
}

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                        size_t count, CUgraphNodeParams *parameters) {
    return cuGraphAddNode_v2(node, graph, dependencies, NULL, count, parameters);
}

CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count,
                            size_t *failed, CUstream stream) {
    return cuMemcpyBatchAsync_v2(to, from, sizes, count, attributes, starts, attribute_count,
                                 stream);
}

/* No real driver has this one. It stands for a future variant, with its arguments reordered. */
CUresult cuMemAlloc_v3(size_t bytes, CUdeviceptr *address);
CUresult cuMemAlloc_v3(size_t bytes, CUdeviceptr *address) {
    return cuMemAlloc_v2(address, bytes);
}
