#include "decoders/decoders.h"
#include "gpu/memory.h"

static CUresult create(const void *output, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels) {
    struct call *call = current_call();
    size_t bytes = shape ? array_bytes(shape, levels) : 0;
    CUresult status = event_request(call, (struct request){bytes, KIND_ARRAY, NO_DEVICE});
    if (status == CUDA_SUCCESS)
        acquired_in_context(call, KIND_ARRAY, (uintptr_t) * (void *const *)output, bytes);
    return status;
}

CUresult on_array_create(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat) {
    if (!flat)
        return create(array, NULL, 1);
    CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width,  flat->Height,      0,
                                     flat->Format, flat->NumChannels, 0};
    return create(array, &shape, 1);
}

CUresult on_array_3d_create(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    return create(array, shape, 1);
}

CUresult on_mipmap_create(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                          unsigned levels) {
    return create(array, shape, levels);
}

CUresult on_array_destroy(CUarray array) {
    return event_free(current_call(), KIND_ARRAY, (uintptr_t)array);
}
