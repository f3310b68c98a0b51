/* Texture and surface objects, and memory from other APIs. */
#include "base/hash.h"
#include "decoders/decoders.h"

/* Each context numbers its textures from 1, and its surfaces too. */
static uintptr_t texture_key(const struct context *context, uint64_t number, bool is_surface) {
    return number ? hash_mix(hash_mix(0, (uintptr_t)context), 2 * number + is_surface) : 0;
}

static CUresult create_texture(const CUtexObject *number, bool is_surface) {
    struct call *call = current_call();
    CUresult status = call_forward(call);
    if (status == CUDA_SUCCESS)
        acquired_in_context(call, KIND_TEXTURE, texture_key(context_current(), *number, is_surface),
                            0);
    return status;
}

CUresult on_texture_create(CUtexObject *texture, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *reading, const CUDA_RESOURCE_VIEW_DESC *view) {
    return create_texture(texture, false);
}

CUresult on_surface_create(CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource) {
    return create_texture(surface, true);
}

CUresult on_texture_destroy(CUtexObject texture) {
    return event_release(current_call(), KIND_TEXTURE,
                         texture_key(context_current(), texture, false));
}

CUresult on_surface_destroy(CUsurfObject surface) {
    return event_release(current_call(), KIND_TEXTURE,
                         texture_key(context_current(), surface, true));
}

/* Once the runtime has shut down, there is no telling which context was meant. */
static cudaError_t destroy_in_runtime(uint64_t number, bool is_surface) {
    struct call *call = current_call();
    cudaError_t status = call_forward(call);
    if (status != cudaSuccess)
        INTERN_EACH (const struct context, context, context_table)
            event_release_refused(call, status, KIND_TEXTURE,
                                  texture_key(context, number, is_surface));
    return status;
}

cudaError_t on_runtime_texture_destroy(cudaTextureObject_t texture) {
    return destroy_in_runtime(texture, false);
}

cudaError_t on_runtime_surface_destroy(cudaSurfaceObject_t surface) {
    return destroy_in_runtime(surface, true);
}

CUresult on_external_import(CUexternalMemory *memory,
                            const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *description) {
    return create_in_context(KIND_EXTERNAL, memory, description ? description->size : 0);
}

CUresult on_external_destroy(CUexternalMemory memory) {
    return event_release(current_call(), KIND_EXTERNAL, (uintptr_t)memory);
}

CUresult on_external_map(CUdeviceptr *address, CUexternalMemory memory,
                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *part) {
    return create_in_context(KIND_EXTERNAL_BUFFER, address, part ? part->size : 0);
}

CUresult on_graphics_map(unsigned count, CUgraphicsResource *resources, CUstream stream) {
    return event_once(current_call(),
                      (struct one_time_action){count && resources ? *resources : NULL, NULL});
}
