#include "failures/diagnosis.h"

#include "gpu/cuda_api.h"
#include "stack/modules.h"

enum { ANY_CODE = 0 };

/* Each prefix covers a function's variants. The runtime has the driver's numbers. */
static const struct probe {
    const char *prefix;
    int code;
    bool by_runtime; /* a runtime itself does this, and not only libraries and frameworks */
} probes[] = {
    /* Is there a context yet? */
    {"cuCtxGetDevice", CUDA_ERROR_INVALID_CONTEXT, true},
    {"cuCtxGetDevice", CUDA_ERROR_NOT_INITIALIZED, true},
    {"cuCtxGetCurrent", CUDA_ERROR_NOT_INITIALIZED, true},
    {"cuCtxGetApiVersion", ANY_CODE, true},
    {"cuCtxGetFlags", ANY_CODE, true},
    {"cuCtxGetId", ANY_CODE, true},
    {"cuDevicePrimaryCtxSetFlags", CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE, true},
    /* Is there a GPU, and what can it do? */
    {"cuInit", CUDA_ERROR_NO_DEVICE, false},
    {"cudaGetDeviceCount", ANY_CODE, false},
    {"cuDeviceGetAttribute", CUDA_ERROR_INVALID_VALUE, true},
    {"cuDeviceGetLuid", CUDA_ERROR_NOT_SUPPORTED, true},
    {"cuMemCreate", CUDA_ERROR_NOT_PERMITTED, false},
    {"cuMemCreate", CUDA_ERROR_NOT_SUPPORTED, false},
    {"cuMemGetAllocationGranularity", ANY_CODE, false},
    {"cuMemGetHandleForAddressRange", ANY_CODE, false},
    {"cuMulticast", CUDA_ERROR_NOT_SUPPORTED, false},
    /* Whose pointer is this? */
    {"cuPointerGetAttribute", ANY_CODE, false},
    {"cudaPointerGetAttributes", CUDA_ERROR_INVALID_VALUE, false},
    {"cuMemGetAddressRange", ANY_CODE, false},
    {"cuMemRetainAllocationHandle", CUDA_ERROR_INVALID_VALUE, false},
    {"cuMemHostGetFlags", CUDA_ERROR_INVALID_VALUE, false},
    /* Does this module have that name? */
    {"cuModuleGet", CUDA_ERROR_NOT_FOUND, true},
    {"cuLibraryGet", CUDA_ERROR_NOT_FOUND, true},
    {"cuFuncGetParamInfo", CUDA_ERROR_INVALID_VALUE, false},
    {"cuKernelGetParamInfo", CUDA_ERROR_INVALID_VALUE, false},
    /* Was this done already? */
    {"cuCtxEnablePeerAccess", CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, false},
    {"cudaDeviceEnablePeerAccess", CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, false},
    {"cuMemHostRegister", CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, false},
    {"cudaHostRegister", CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, false},
    /* Does this algorithm fit? */
    {"cublasLtMatmulAlgo", ANY_CODE, false},
};

bool is_probe(const struct call *call, int status) {
    const struct module *caller = module_at(call_return_point()->address);
    enum origin origin = caller ? caller->provenance.origin : ORIGIN_PROGRAM;
    if (origin == ORIGIN_TOOL)
        return true;
    bool by_others = origin == ORIGIN_LIBRARY || origin == ORIGIN_FRAMEWORK;
    bool by_runtime =
        caller && caller->holds_runtime && !caller->runtime_watched && call_came_by_lookup();
    if (!by_others && !by_runtime)
        return false;
    for (const struct probe *probe = probes; probe < probes + LENGTH(probes); probe++)
        if ((probe->code == status || probe->code == ANY_CODE) &&
            (by_others || probe->by_runtime) &&
            starts_with(function_symbol(call->function), probe->prefix))
            return true;
    return false;
}
