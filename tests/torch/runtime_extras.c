/* What PyTorch needs of a runtime beyond the stand-in's, for CUDA 12 or 13. */
#include <cuda_runtime_api.h>

#if CUDART_VERSION < 13000
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    *properties = (struct cudaDeviceProp){.name = "Simulated GPU",
                                          .major = 9,
                                          .multiProcessorCount = 132,
                                          .warpSize = 32,
                                          .maxThreadsPerBlock = 1024,
                                          .maxThreadsPerMultiProcessor = 2048,
                                          .maxThreadsDim = {1024, 1024, 64},
                                          .maxGridSize = {0x7fffffff, 65535, 65535},
                                          .sharedMemPerBlock = 48 << 10,
                                          .totalGlobalMem = 16UL << 30};
    return cudaSuccess;
}
#endif

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **nodes,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData **edges,
#endif
                                     size_t *count) {
    if (id)
        *id = (unsigned long long)stream;
    return cudaStreamIsCapturing(stream, status);
}
