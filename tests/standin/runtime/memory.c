/* Plain, managed, pinned, registered and shared memory. */
#include "entry.h"

cudaError_t cudaMalloc(void **pointer, size_t size) {
    ENTER(NEED_CONTEXT);
    VALID(pointer);
    *pointer = NULL;
    return size ? entry_end(driver.cuMemAlloc((CUdeviceptr *)pointer, size)) : cudaSuccess;
}

cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags) {
    ENTER(NEED_CONTEXT);
    if (size == 0)
        ANSWER(pointer, NULL);
    FORWARD(cuMemAllocManaged, (CUdeviceptr *)pointer, size, flags);
}

static cudaError_t allocate_rows(void **pointer, size_t *pitch, size_t width, size_t height) {
    VALID(pointer && pitch);
    *pointer = NULL;
    *pitch = 0;
    if (width == 0 || height == 0)
        return cudaSuccess;
    FORWARD(cuMemAllocPitch, (CUdeviceptr *)pointer, pitch, width, height, 4);
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
    ENTER(NEED_CONTEXT);
    return allocate_rows(pointer, pitch, width, height);
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *block, struct cudaExtent extent) {
    ENTER(NEED_CONTEXT);
    VALID(block);
    *block = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return allocate_rows(&block->ptr, &block->pitch, extent.width, extent.height * extent.depth);
}

static cudaError_t allocate_pinned(void **pointer, size_t size, unsigned flags) {
    if (size == 0)
        ANSWER(pointer, NULL);
    FORWARD(cuMemHostAlloc, pointer, size, flags);
}

cudaError_t cudaMallocHost(void **pointer, size_t size) {
    ENTER(NEED_CONTEXT);
    return allocate_pinned(pointer, size, 0);
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags) {
    ENTER(NEED_CONTEXT);
    return allocate_pinned(pointer, size, flags);
}

cudaError_t cudaFree(void *pointer) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemFree, DEVICE(pointer));
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *found, const void *pointer) {
    ENTER(NEED_CONTEXT);
    VALID(found);
    unsigned type, managed;
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *answers[] = {&type, &managed, &found->device, &found->devicePointer, &found->hostPointer};
    TRY(driver.cuPointerGetAttributes(sizeof asked / sizeof *asked, asked, answers,
                                      DEVICE(pointer)));
    found->type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    return cudaSuccess;
}

cudaError_t cudaIpcOpenMemHandle(void **pointer, cudaIpcMemHandle_t handle, unsigned flags) {
    ENTER(NEED_CONTEXT);
    CUipcMemHandle same;
    memcpy(&same, &handle, sizeof same);
    FORWARD(cuIpcOpenMemHandle, (CUdeviceptr *)pointer, same, flags);
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *pointer) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuIpcGetMemHandle, (CUipcMemHandle *)handle, DEVICE(pointer));
}

cudaError_t cudaIpcCloseMemHandle(void *pointer) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuIpcCloseMemHandle, DEVICE(pointer));
}

cudaError_t cudaFreeHost(void *pointer) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemFreeHost, pointer);
}

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemHostRegister, pointer, size, flags);
}

cudaError_t cudaHostUnregister(void *pointer) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemHostUnregister, pointer);
}

cudaError_t cudaHostGetDevicePointer(void **mapped, void *pointer, unsigned flags) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemHostGetDevicePointer, (CUdeviceptr *)mapped, pointer, flags);
}

cudaError_t cudaMemAdvise(const void *pointer, size_t size, enum cudaMemoryAdvise advice,
                          struct cudaMemLocation where) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemAdvise, DEVICE(pointer), size, (CUmem_advise)advice,
            (CUmemLocation){(CUmemLocationType)where.type, where.id});
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemGetInfo, free_bytes, total_bytes);
}
