#include "memory.h"

struct CUmipmappedArray_st {
    struct handle handle;
    CUarray levels[32];
    unsigned level_count;
};

static size_t channel_size(CUarray_format format) {
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    default:
        return 4;
    }
}

static size_t at_least_1(size_t count) {
    return count ? count : 1;
}

static void free_elements(void *array) {
    block_destroy(block_at(((CUarray)array)->region.address));
}

static CUresult create(CUarray *created, const CUDA_ARRAY3D_DESCRIPTOR *descriptor) {
    VALID(created && descriptor && descriptor->Width <= MIB && descriptor->Height <= MIB &&
          descriptor->Depth <= MIB / 16 && descriptor->NumChannels <= 4);
    size_t element_size = channel_size(descriptor->Format) * descriptor->NumChannels;
    struct region region = {.pitch = descriptor->Width * element_size};
    region.slice_pitch = region.pitch * at_least_1(descriptor->Height);
    TRY(memory_allocate(BLOCK_ARRAY, region.slice_pitch * at_least_1(descriptor->Depth),
                        &region.address));
    CUarray array = handle_create(HANDLE_ARRAY, sizeof *array, context_current());
    array->handle.finish = free_elements;
    array->descriptor = *descriptor;
    array->region = region;
    array->element_size = element_size;
    ANSWER(created, array);
}

CUresult cuArrayCreate(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat) {
    ENTER(NEED_NO_CAPTURE);
    VALID(flat);
    return create(array, &(CUDA_ARRAY3D_DESCRIPTOR){flat->Width, flat->Height, 0, flat->Format,
                                                    flat->NumChannels, 0});
}

CUresult cuArray3DCreate(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *descriptor) {
    ENTER(NEED_NO_CAPTURE);
    return create(array, descriptor);
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR *descriptor, CUarray array) {
    ENTER(NEED_CONTEXT);
    VALID_HANDLE(array, HANDLE_ARRAY);
    ANSWER(descriptor, array->descriptor);
}

CUresult cuArrayDestroy(CUarray array) {
    ENTER(NEED_NO_CAPTURE);
    VALID_HANDLE(array, HANDLE_ARRAY);
    handle_destroy(array);
    return CUDA_SUCCESS;
}

static void destroy_mipmap(CUmipmappedArray mipmap) {
    for (unsigned i = 0; i < mipmap->level_count; i++)
        if (handle_is(mipmap->levels[i], HANDLE_ARRAY))
            handle_destroy(mipmap->levels[i]);
    handle_destroy(mipmap);
}

static size_t halved(size_t count) {
    return count > 1 ? count / 2 : count;
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *created,
                                const CUDA_ARRAY3D_DESCRIPTOR *descriptor, unsigned level_count) {
    ENTER(NEED_NO_CAPTURE);
    VALID(created && descriptor && level_count <= LENGTH((*created)->levels));
    CUmipmappedArray mipmap = handle_create(HANDLE_MIPMAP, sizeof *mipmap, context_current());
    CUDA_ARRAY3D_DESCRIPTOR level = *descriptor;
    for (; mipmap->level_count < at_least_1(level_count); mipmap->level_count++) {
        CUresult status = create(&mipmap->levels[mipmap->level_count], &level);
        if (status != CUDA_SUCCESS) {
            destroy_mipmap(mipmap);
            return status;
        }
        level.Width = halved(level.Width);
        level.Height = halved(level.Height);
        level.Depth = halved(level.Depth);
    }
    ANSWER(created, mipmap);
}

CUresult cuMipmappedArrayGetLevel(CUarray *array, CUmipmappedArray mipmap, unsigned level) {
    ENTER(NEED_CONTEXT);
    VALID_HANDLE(mipmap, HANDLE_MIPMAP);
    VALID(level < mipmap->level_count);
    ANSWER(array, mipmap->levels[level]);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray mipmap) {
    ENTER(NEED_NO_CAPTURE);
    VALID_HANDLE(mipmap, HANDLE_MIPMAP);
    destroy_mipmap(mipmap);
    return CUDA_SUCCESS;
}
