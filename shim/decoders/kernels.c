#include "gpu/kernels.h"
#include "decoders/decoders.h"

CUresult on_module_get_function(CUfunction *function, CUmodule module, const char *name) {
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS)
        kernel_note_name(*function, name);
    return status;
}

CUresult on_kernel_get_function(CUfunction *function, CUkernel kernel) {
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS)
        kernel_note_name(*function, kernel_noted_name((CUfunction)kernel));
    return status;
}
