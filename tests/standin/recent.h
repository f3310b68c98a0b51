/* What the stand-in has of drivers after CUDA 13.0. A newer toolkit checks these prototypes. */
#pragma once

#include <cuda.h>

/* A location of this type has the device in its id's low byte, and the domain in the next. */
enum { LOCALITY_DOMAIN = 6 };

#ifndef cuMemcpyWithAttributesAsync
#define cuMemcpyWithAttributesAsync __CUDA_API_PTSZ(cuMemcpyWithAttributesAsync)
#define cuMemcpy3DWithAttributesAsync __CUDA_API_PTSZ(cuMemcpy3DWithAttributesAsync)
#endif
#ifndef cuLaunchHostFunc_v2
#define cuLaunchHostFunc_v2 __CUDA_API_PTSZ(cuLaunchHostFunc_v2)
#endif
#ifndef cuStreamBeginRecaptureToGraph
#define cuStreamBeginRecaptureToGraph __CUDA_API_PTSZ(cuStreamBeginRecaptureToGraph)
#endif
#if CUDA_VERSION < 13030
typedef void *CUgraphRecaptureCallback;
#endif

CUresult cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                                     CUmemcpyAttributes *attributes, CUstream stream);
CUresult cuMemcpy3DWithAttributesAsync(CUDA_MEMCPY3D_BATCH_OP *plan, unsigned long long flags,
                                       CUstream stream);
CUresult cuLaunchHostFunc_v2(CUstream stream, CUhostFn function, void *data, unsigned mode);
CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       CUgraphRecaptureCallback callback, void *data);
CUresult cuGraphAddNode_v3(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *request);
