/* A description of every device, for people. */
#ifndef CUDATRACE_PRINT_DEVICES_H
#define CUDATRACE_PRINT_DEVICES_H

#include "device.h"

#define cudatrace_print_devices(out) \
    cudatrace_detail_print_devices(out, CUDATRACE_DETAIL_HERE("cudatrace_print_devices(" #out ")"))

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_print_device(FILE *out, int device,
                                                             struct cudatrace_detail_site site) {
    struct cudaDeviceProp p;
    /* CUDA 13 has these two only as attributes. */
    int kilohertz = 0;
    int overlap = 0;
    if (!cudatrace_detail_answered(cudaGetDeviceProperties(&p, device), site) ||
        !cudatrace_detail_answered(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, device),
                                   site) ||
        !cudatrace_detail_answered(cudaDeviceGetAttribute(&overlap, cudaDevAttrGpuOverlap, device),
                                   site))
        return false;
    return fprintf(out,
                   "Device %d: %s\n"
                   "  compute capability       %d.%d\n"
                   "  multiprocessors          %d\n"
                   "  clock rate               %d MHz\n"
                   "  global memory            %zu bytes\n"
                   "  constant memory          %zu bytes\n"
                   "  shared memory per block  %zu bytes\n"
                   "  registers per block      %d\n"
                   "  warp size                %d\n"
                   "  largest pitch            %zu bytes\n"
                   "  threads per block        %d\n"
                   "  largest block            %d x %d x %d\n"
                   "  largest grid             %d x %d x %d\n"
                   "  texture alignment        %zu bytes\n"
                   "  copies overlap kernels   %s\n",
                   device, p.name, p.major, p.minor, p.multiProcessorCount, kilohertz / 1000,
                   p.totalGlobalMem, p.totalConstMem, p.sharedMemPerBlock, p.regsPerBlock,
                   p.warpSize, p.memPitch, p.maxThreadsPerBlock, p.maxThreadsDim[0],
                   p.maxThreadsDim[1], p.maxThreadsDim[2], p.maxGridSize[0], p.maxGridSize[1],
                   p.maxGridSize[2], p.textureAlignment, overlap ? "yes" : "no") >= 0;
}

CUDATRACE_DETAIL_FUNCTION bool cudatrace_detail_print_devices(FILE *out,
                                                              struct cudatrace_detail_site site) {
    int count = 0;
    cudaError_t status = cudatrace_detail_count_devices(&count);
    if (count == 0)
        return fprintf(out, "No CUDA device: %s\n",
                       cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status)) >= 0;
    bool printed = true;
    for (int device = 0; device < count; device++)
        printed = cudatrace_detail_print_device(out, device, site) && printed;
    return printed;
}

#endif
