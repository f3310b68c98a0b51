/* Modules and libraries of GPU code. */
#include "decoders/decoders.h"
#include "gpu/images.h"
#include "gpu/kernels.h"

static void say_refused(struct call *call, CUresult status, const void *image) {
    event_refused(call, status, &(struct operands){OPERANDS_IMAGE, .image = image});
}

/* A library outlasts every context. */
static CUresult load(void *const *output, const void *image, bool is_library) {
    struct call *call = current_call();
    struct context *context = context_current();
    struct object module = {KIND_MODULE, .device = context_device(context),
                            .context = is_library ? NULL : context};
    CUresult status = event_driver_takes(call, context, &module.bytes);
    if (status != CUDA_SUCCESS) {
        say_refused(call, status, image);
        return status;
    }
    module.address = (uintptr_t)*output;
    if (is_library)
        image_note_library(*output, image);
    event_code_loaded(call, &module, image);
    return status;
}

CUresult on_module_load(CUmodule *module, const char *path) {
    return load((void **)module, NULL, false);
}

CUresult on_module_load_data(CUmodule *module, const void *image) {
    return load((void **)module, image, false);
}

CUresult on_library_load_data(CUlibrary *library, const void *image, CUjit_option *jit_options,
                              void **jit_values, unsigned jit_count, CUlibraryOption *options,
                              void **values, unsigned count) {
    return load((void **)library, image, true);
}

CUresult on_library_load_file(CUlibrary *library, const char *path, CUjit_option *jit_options,
                              void **jit_values, unsigned jit_count, CUlibraryOption *options,
                              void **values, unsigned count) {
    return load((void **)library, NULL, true);
}

CUresult on_module_unload(CUmodule module) {
    kernels_unloads_under_way++;
    CUresult status = event_driver_gives_back(current_call(), KIND_MODULE, (uintptr_t)module);
    kernels_forget();
    kernels_unloads_under_way--;
    return status;
}

CUresult on_library_get_kernel(CUkernel *kernel, CUlibrary library, const char *name) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS) {
        kernel_is_from_library(*kernel);
        kernel_was_looked_up((CUfunction)*kernel, name);
    } else {
        say_refused(call, status, image_of_library(library));
    }
    return status;
}

CUresult on_library_get_module(CUmodule *module, CUlibrary library) {
    return event_code_needed(current_call(), library, NULL);
}

CUresult on_library_get_global(CUdeviceptr *address, size_t *bytes, CUlibrary library,
                               const char *name) {
    return event_code_needed(current_call(), library, NULL);
}

CUresult on_kernel_get_function(CUfunction *function, CUkernel kernel) {
    CUresult status = event_code_needed(current_call(), NULL, kernel);
    if (status == CUDA_SUCCESS)
        kernel_was_looked_up(*function, kernel_noted_name((CUfunction)kernel));
    return status;
}

CUresult on_module_get_function(CUfunction *function, CUmodule module, const char *name) {
    CUresult status = call_forward(current_call());
    if (status == CUDA_SUCCESS)
        kernel_was_looked_up(*function, name);
    return status;
}
