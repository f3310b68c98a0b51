#include "gpu/kernels.h"

#include "gpu/driver.h"
#include "support/intern.h"

INTERN_TABLE(handles, "kernel handles", 2 * MIB);
DETAIL_TABLE(library_kernels, "library kernels", 2 * MIB);

struct known_handle {
    CUfunction handle;
    _Atomic(const char *) name;
    atomic_bool is_library_kernel; /* a CUkernel, which launches accept in place of a function */
    atomic_uint generation;
};

PER_PROCESS atomic_uint kernels_unloads;

static struct known_handle *look_up(CUfunction handle) {
    struct known_handle *known = intern(&handles, &handle, sizeof handle, sizeof *known);
    unsigned generation = kernels_unloads + 1;
    if (!known || known->generation == generation)
        return known;
    const char *name = NULL;
    bool is_kernel = intern_find(&library_kernels, &handle, sizeof handle) &&
                     DRIVER_OK(cuKernelGetName, &name, (CUkernel)handle);
    bool is_function = handle && !is_kernel && DRIVER_OK(cuFuncGetName, &name, handle);
    if (handle && !is_kernel && !is_function)
        is_kernel = DRIVER_OK(cuKernelGetName, &name, (CUkernel)handle);
    known->is_library_kernel = is_kernel;
    known->name = name && (is_function || is_kernel) ? intern_text(name) : NULL;
    known->generation = generation;
    return known;
}

const char *kernel_name(CUfunction handle) {
    struct known_handle *known = look_up(handle);
    const char *name = known ? LOAD(known->name) : NULL;
    return name ? name : "(unnamed kernel)";
}

void kernel_load(CUfunction handle) {
    struct known_handle *known = look_up(handle);
    CUfunction loaded;
    if (known && known->is_library_kernel)
        DRIVER_CALL(cuKernelGetFunction, &loaded, (CUkernel)handle);
    else if (known && known->name)
        DRIVER_CALL(cuFuncLoad, handle);
}

void kernels_forget(void) {
    kernels_unloads++;
}

void kernel_is_from_library(CUkernel handle) {
    intern(&library_kernels, &handle, sizeof handle, sizeof handle);
}
