// NVRTC compiles a kernel, and the driver API runs it in mapped virtual memory.
// compares: yes
// link: -lnvrtc -lcuda
// expect kernels name=triple launches=1
// expect calls name=nvrtcCompileProgram count=1
// expect calls name=cuDevicePrimaryCtxRetain count=1
// expect calls name=cuModuleLoadData count=1
// expect calls name=cuMemCreate count=1
// expect calls name=cuMemcpyHtoD count=1
// expect copies direction=host-to-device bytes=16384 count=1
#include "compare.cuh"

#include <cudatrace/check_driver.h>
#include <cudatrace/check_nvrtc.h>
#include <string>

static std::vector<char> compile(int architecture) {
    const char *source = "extern \"C\" __global__ void triple(int *v) {"
                         "    v[blockIdx.x * blockDim.x + threadIdx.x] *= 3;"
                         "}";
    std::string target = "--gpu-architecture=sm_" + std::to_string(architecture);
    const char *options[] = {target.c_str()};
    nvrtcProgram program;
    size_t size = 0;
    CUDATRACE_CHECK_NVRTC(nvrtcCreateProgram(&program, source, "triple.cu", 0, nullptr, nullptr));
    CUDATRACE_CHECK_NVRTC(nvrtcCompileProgram(program, 1, options));
    CUDATRACE_CHECK_NVRTC(nvrtcGetCUBINSize(program, &size));
    std::vector<char> image(size);
    CUDATRACE_CHECK_NVRTC(nvrtcGetCUBIN(program, image.data()));
    puts(cudatrace_nvrtc_status_name(nvrtcDestroyProgram(&program)));
    return image;
}

// Rounds `size` up to what the device can map.
static CUdeviceptr map_memory(CUdevice device, size_t &size) {
    CUmemAllocationProp where = {};
    where.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    where.location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    CUmemAccessDesc access = {where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr range;
    size_t granularity = 0;
    CUDATRACE_CHECK_DRIVER(
        cuMemGetAllocationGranularity(&granularity, &where, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    size = (size + granularity - 1) / granularity * granularity;
    CUDATRACE_CHECK_DRIVER(cuMemAddressReserve(&range, size, 0, 0, 0));
    CUDATRACE_CHECK_DRIVER(cuMemCreate(&memory, size, &where, 0));
    CUDATRACE_CHECK_DRIVER(cuMemMap(range, size, 0, memory, 0));
    CUDATRACE_CHECK_DRIVER(cuMemRelease(memory)); // the mapping keeps it
    CUDATRACE_CHECK_DRIVER(cuMemSetAccess(range, size, &access, 1));
    return range;
}

int main() {
    std::vector<int> values = scrambled<int>(4096, 1000), expected = values;
    for (int &value : expected)
        value *= 3;

    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction triple;
    CUDATRACE_CHECK_DRIVER(cuInit(0));
    CUDATRACE_CHECK_DRIVER(cuDeviceGet(&device, 0));
    CUDATRACE_CHECK_DRIVER(cuDevicePrimaryCtxRetain(&context, device));
    CUDATRACE_CHECK_DRIVER(cuCtxSetCurrent(context));
    CUDATRACE_CHECK_DRIVER(cuModuleLoadData(&module, compile(cudatrace_sm_architecture(0)).data()));
    CUDATRACE_CHECK_DRIVER(cuModuleGetFunction(&triple, module, "triple"));

    // A call through a looked-up pointer must be seen like any other.
    void *found = nullptr;
    CUDATRACE_CHECK_DRIVER(
        cuGetProcAddress("cuMemcpyHtoD", &found, 12000, CU_GET_PROC_ADDRESS_DEFAULT, nullptr));
    auto upload = reinterpret_cast<CUresult (*)(CUdeviceptr, const void *, size_t)>(found);

    size_t bytes = values.size() * sizeof(int), mapped = bytes;
    CUdeviceptr range = map_memory(device, mapped);
    void *arguments[] = {&range};
    CUDATRACE_CHECK_DRIVER(upload(range, values.data(), bytes));
    CUDATRACE_CHECK_DRIVER(cuLaunchKernel(triple, cudatrace_grid_size(values.size()), 1, 1,
                                          CUDATRACE_BLOCK_SIZE, 1, 1, 0, nullptr, arguments,
                                          nullptr));
    CUDATRACE_CHECK_DRIVER(cuMemcpyDtoH(values.data(), range, bytes));
    CUDATRACE_CHECK_DRIVER(cuMemUnmap(range, mapped));
    CUDATRACE_CHECK_DRIVER(cuMemAddressFree(range, mapped));
    CUDATRACE_CHECK_DRIVER(cuModuleUnload(module));
    CUDATRACE_CHECK_DRIVER(cuDevicePrimaryCtxRelease(device));
    require(strcmp(cudatrace_driver_status_name(CUDA_ERROR_NOT_READY), "CUDA_ERROR_NOT_READY") == 0,
            "the driver names its statuses");

    comparison compare;
    compare.values("tripled", values.data(), expected);
    return compare.exit_status();
}
