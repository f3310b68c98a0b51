#include "observers/compilation.h"

#include "gpu/contexts.h"
#include "gpu/driver.h"
#include "gpu/images.h"
#include "gpu/kernels.h"
#include "observers/advice.h"

/* Loading machine code, or code from the driver's cache, is quicker. */
static const int64_t SHORTEST_COMPILATION = 30 * MILLISECOND;

void compilation_note_image(const struct call *call, int64_t host_ns, const void *image) {
    if (host_ns < SHORTEST_COMPILATION || !image)
        return;
    int device = context_device(context_current());
    int major = device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    struct image_targets targets = image_targets(image);
    if (major && targets.has_ptx && !(targets.machine_majors >> major % 64 & 1))
        advice_note_compilation(call, host_ns);
}

void compilation_note_library(const struct call *call, int64_t host_ns, CUlibrary library,
                              CUkernel kernel) {
    if (host_ns >= SHORTEST_COMPILATION && (library || (library = kernel_library(kernel))))
        compilation_note_image(call, host_ns, image_of_library(library));
}
