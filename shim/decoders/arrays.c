#include "decoders/decoders.h"

CUresult on_array_3d_create(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    return allocate_in_context(KIND_ARRAY, array, shape ? array_bytes(shape, 1) : 0);
}

CUresult on_array_create(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat) {
    if (!flat)
        return on_array_3d_create(array, NULL);
    CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width,  flat->Height,      0,
                                     flat->Format, flat->NumChannels, 0};
    return on_array_3d_create(array, &shape);
}

CUresult on_mipmap_create(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                          unsigned levels) {
    return allocate_in_context(KIND_ARRAY, array, shape ? array_bytes(shape, levels) : 0);
}

CUresult on_array_destroy(CUarray array) {
    return event_free(current_call(), KIND_ARRAY, (uintptr_t)array);
}
