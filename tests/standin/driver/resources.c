/* Texture and surface objects, and what other APIs share. None has contents. */
#include "memory.h"

static CUresult take_number(uint64_t *numbers, unsigned long long *number) {
    REQUIRE(~*numbers, CUDA_ERROR_OUT_OF_MEMORY);
    VALID(number);
    *number = (unsigned long long)__builtin_ctzll(~*numbers) + 1;
    *numbers |= *numbers + 1;
    return CUDA_SUCCESS;
}

static CUresult return_number(uint64_t *numbers, unsigned long long number) {
    VALID(number - 1 < 64 && *numbers >> (number - 1) & 1);
    *numbers &= ~((uint64_t)1 << (number - 1));
    return CUDA_SUCCESS;
}

CUresult cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *reading, const CUDA_RESOURCE_VIEW_DESC *view) {
    ENTER(NEED_CONTEXT);
    return take_number(&context_for_memory(context_current())->textures, texture);
}

CUresult cuTexObjectDestroy(CUtexObject texture) {
    ENTER(NEED_CONTEXT);
    return return_number(&context_for_memory(context_current())->textures, texture);
}

CUresult cuSurfObjectCreate(CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource) {
    ENTER(NEED_CONTEXT);
    return take_number(&context_for_memory(context_current())->surfaces, surface);
}

CUresult cuSurfObjectDestroy(CUsurfObject surface) {
    ENTER(NEED_CONTEXT);
    return return_number(&context_for_memory(context_current())->surfaces, surface);
}

CUresult cuImportExternalMemory(CUexternalMemory *memory,
                                const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *description) {
    ENTER(NEED_CONTEXT);
    VALID(description && description->size > 0);
    ANSWER(memory, handle_create(HANDLE_EXTERNAL, sizeof(struct handle), context_current()));
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *address, CUexternalMemory memory,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *part) {
    ENTER(NEED_CONTEXT);
    VALID_HANDLE(memory, HANDLE_EXTERNAL);
    VALID(part);
    return memory_allocate(BLOCK_EXTERNAL, part->size, address);
}

CUresult cuDestroyExternalMemory(CUexternalMemory memory) {
    ENTER(NEED_CONTEXT);
    VALID_HANDLE(memory, HANDLE_EXTERNAL);
    handle_destroy(memory);
    return CUDA_SUCCESS;
}

struct CUgraphicsResource_st {
    struct handle handle;
    bool is_mapped;
};

/* cudaGL.h needs OpenGL's headers. */
CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *resource, unsigned buffer, unsigned flags);
CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *resource, unsigned buffer, unsigned flags) {
    ENTER(NEED_CONTEXT);
    ANSWER(resource, handle_create(HANDLE_GRAPHICS, sizeof **resource, context_current()));
}

static CUresult set_mapped(unsigned count, CUgraphicsResource *resources, bool is_mapped) {
    VALID(resources);
    for (unsigned i = 0; i < count; i++) {
        VALID_HANDLE(resources[i], HANDLE_GRAPHICS);
        REQUIRE(resources[i]->is_mapped != is_mapped,
                is_mapped ? CUDA_ERROR_ALREADY_MAPPED : CUDA_ERROR_NOT_MAPPED);
    }
    for (unsigned i = 0; i < count; i++)
        resources[i]->is_mapped = is_mapped;
    return CUDA_SUCCESS;
}

CUresult cuGraphicsMapResources(unsigned count, CUgraphicsResource *resources, CUstream stream) {
    ENTER(NEED_CONTEXT);
    return set_mapped(count, resources, true);
}

CUresult cuGraphicsUnmapResources(unsigned count, CUgraphicsResource *resources, CUstream stream) {
    ENTER(NEED_CONTEXT);
    return set_mapped(count, resources, false);
}
