#include "decoders/decoders.h"
#include "gpu/array_sizes.h"
#include "observers/objects.h"

static CUresult create(const void *output, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels) {
    struct call *call = current_call();
    struct holding array = {SPACE_ARRAY, KIND_ARRAY, 0, shape ? array_bytes(shape, levels) : 0};
    CUresult status = forward_request(call, (struct request){array.bytes, KIND_ARRAY, NO_DEVICE});
    if (status == CUDA_SUCCESS) {
        memcpy(&array.address, output, sizeof array.address);
        hold_in_context(call, array);
    }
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
    return release(current_call(), SPACE_ARRAY, (uintptr_t)array);
}

CUresult on_mipmap_destroy(CUmipmappedArray array) {
    return release(current_call(), SPACE_ARRAY, (uintptr_t)array);
}
