/* Textures, surfaces, external memory and libraries. The driver reads no description but a size. */
#include "entry.h"

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *texture,
                                    const struct cudaResourceDesc *resource,
                                    const struct cudaTextureDesc *reading,
                                    const struct cudaResourceViewDesc *view) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuTexObjectCreate, texture, &(CUDA_RESOURCE_DESC){0}, &(CUDA_TEXTURE_DESC){0}, NULL);
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuTexObjectDestroy, texture);
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *surface,
                                    const struct cudaResourceDesc *resource) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuSurfObjectCreate, surface, &(CUDA_RESOURCE_DESC){0});
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuSurfObjectDestroy, surface);
}

cudaError_t cudaImportExternalMemory(cudaExternalMemory_t *memory,
                                     const struct cudaExternalMemoryHandleDesc *description) {
    ENTER(NEED_CONTEXT);
    VALID(description);
    FORWARD(cuImportExternalMemory, (CUexternalMemory *)memory,
            &(CUDA_EXTERNAL_MEMORY_HANDLE_DESC){.size = description->size});
}

cudaError_t cudaExternalMemoryGetMappedBuffer(void **address, cudaExternalMemory_t memory,
                                              const struct cudaExternalMemoryBufferDesc *part) {
    ENTER(NEED_CONTEXT);
    VALID(part);
    FORWARD(cuExternalMemoryGetMappedBuffer, (CUdeviceptr *)address, (CUexternalMemory)memory,
            &(CUDA_EXTERNAL_MEMORY_BUFFER_DESC){.size = part->size});
}

cudaError_t cudaDestroyExternalMemory(cudaExternalMemory_t memory) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuDestroyExternalMemory, (CUexternalMemory)memory);
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *image,
                                enum cudaJitOption *jit_options, void **jit_values,
                                unsigned jit_count, enum cudaLibraryOption *options, void **values,
                                unsigned count) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuLibraryLoadData, library, image, NULL, NULL, 0, NULL, NULL, 0);
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuLibraryUnload, library);
}
