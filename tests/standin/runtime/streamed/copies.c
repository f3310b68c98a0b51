#include "../entry.h"

/* In place of a stream, for the calls that take none. */
#define BLOCKING ((cudaStream_t)UINTPTR_MAX)
#define SUBMIT(blocking, async, ...)                                   \
    return entry_end(stream == BLOCKING ? driver.blocking(__VA_ARGS__) \
                                        : driver.async(__VA_ARGS__, stream))

static cudaError_t copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                        cudaStream_t stream) {
    if (size == 0)
        return cudaSuccess;
    switch (kind) {
    case cudaMemcpyHostToDevice:
        SUBMIT(cuMemcpyHtoD, cuMemcpyHtoDAsync, DEVICE(to), from, size);
    case cudaMemcpyDeviceToHost:
        SUBMIT(cuMemcpyDtoH, cuMemcpyDtoHAsync, to, DEVICE(from), size);
    case cudaMemcpyDeviceToDevice:
        SUBMIT(cuMemcpyDtoD, cuMemcpyDtoDAsync, DEVICE(to), DEVICE(from), size);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        SUBMIT(cuMemcpy, cuMemcpyAsync, DEVICE(to), DEVICE(from), size);
    default:
        return entry_end(cudaErrorInvalidMemcpyDirection);
    }
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
    ENTER(NEED_CONTEXT);
    return copy(to, from, size, kind, BLOCKING);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    return copy(to, from, size, kind, stream);
}

static cudaError_t part_of_variable(const void *symbol, size_t offset, size_t size, void **part) {
    CUdeviceptr address;
    size_t whole;
    TRY(variable_of(symbol, &address, &whole));
    VALID(size <= whole && offset <= whole - size);
    ANSWER(part, (void *)(address + offset));
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                               enum cudaMemcpyKind kind) {
    ENTER(NEED_CONTEXT);
    void *to = NULL;
    TRY(part_of_variable(symbol, offset, size, &to));
    return copy(to, from, size, kind, BLOCKING);
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size,
                                    size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    void *to = NULL;
    TRY(part_of_variable(symbol, offset, size, &to));
    return copy(to, from, size, kind, stream);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset,
                                 enum cudaMemcpyKind kind) {
    ENTER(NEED_CONTEXT);
    void *from = NULL;
    TRY(part_of_variable(symbol, offset, size, &from));
    return copy(to, from, size, kind, BLOCKING);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    void *from = NULL;
    TRY(part_of_variable(symbol, offset, size, &from));
    return copy(to, from, size, kind, stream);
}

/* One end of a copy of rows: an array, or else a pointer. */
struct end {
    cudaArray_const_t array;
    const void *pointer;
    size_t x, y, z, pitch, height;
};

static CUmemorytype type_of(const struct end *end, enum cudaMemcpyKind kind, bool is_target) {
    if (end->array)
        return CU_MEMORYTYPE_ARRAY;
    if (kind == cudaMemcpyDefault)
        return CU_MEMORYTYPE_UNIFIED;
    bool on_device = kind == cudaMemcpyDeviceToDevice ||
                     kind == (is_target ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost);
    return on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
}

#define FLAT_END(side, end, is_target)                                                         \
    .side##MemoryType = type_of(&(end), kind, is_target), .side##Host = (void *)(end).pointer, \
    .side##Device = DEVICE((end).pointer), .side##Array = (CUarray)(end).array,                \
    .side##XInBytes = (end).x, .side##Y = (end).y, .side##Pitch = (end).pitch

static cudaError_t copy_2d(struct end to, struct end from, size_t width, size_t height,
                           enum cudaMemcpyKind kind, cudaStream_t stream) {
    REQUIRE(kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    REQUIRE((to.array || to.pitch >= width) && (from.array || from.pitch >= width),
            cudaErrorInvalidPitchValue);
    CUDA_MEMCPY2D plan = {FLAT_END(dst, to, true), FLAT_END(src, from, false),
                          .WidthInBytes = width, .Height = height};
    SUBMIT(cuMemcpy2DUnaligned, cuMemcpy2DAsync, &plan);
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, enum cudaMemcpyKind kind) {
    ENTER(NEED_CONTEXT);
    return copy_2d((struct end){.pointer = to, .pitch = to_pitch},
                   (struct end){.pointer = from, .pitch = from_pitch}, width, height, kind,
                   BLOCKING);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    return copy_2d((struct end){.pointer = to, .pitch = to_pitch},
                   (struct end){.pointer = from, .pitch = from_pitch}, width, height, kind, stream);
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch,
                                size_t width, size_t height, enum cudaMemcpyKind kind) {
    ENTER(NEED_CONTEXT);
    return copy_2d((struct end){.array = to, .x = x, .y = y},
                   (struct end){.pointer = from, .pitch = pitch}, width, height, kind, BLOCKING);
}

cudaError_t cudaMemcpy2DFromArray(void *to, size_t pitch, cudaArray_const_t from, size_t x,
                                  size_t y, size_t width, size_t height, enum cudaMemcpyKind kind) {
    ENTER(NEED_CONTEXT);
    return copy_2d((struct end){.pointer = to, .pitch = pitch},
                   (struct end){.array = from, .x = x, .y = y}, width, height, kind, BLOCKING);
}

static struct end end_3d(cudaArray_const_t array, struct cudaPitchedPtr block, struct cudaPos at,
                         size_t element_size) {
    return (struct end){array,       block.ptr,  at.x * (array ? element_size : 1), at.y, at.z,
                        block.pitch, block.ysize};
}

static cudaError_t copy_3d(const struct cudaMemcpy3DParms *request, cudaStream_t stream) {
    VALID(request);
    enum cudaMemcpyKind kind = request->kind;
    REQUIRE(kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    size_t element_size = 1;
    if (request->srcArray || request->dstArray)
        TRY(array_element_size(request->srcArray ? request->srcArray : request->dstArray,
                               &element_size));
    struct end to = end_3d(request->dstArray, request->dstPtr, request->dstPos, element_size);
    struct end from = end_3d(request->srcArray, request->srcPtr, request->srcPos, element_size);
    CUDA_MEMCPY3D plan = {FLAT_END(dst, to, true),
                          .dstZ = to.z,
                          .dstHeight = to.height,
                          FLAT_END(src, from, false),
                          .srcZ = from.z,
                          .srcHeight = from.height,
                          .WidthInBytes = request->extent.width * element_size,
                          .Height = request->extent.height,
                          .Depth = request->extent.depth};
    SUBMIT(cuMemcpy3D, cuMemcpy3DAsync, &plan);
}

cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *request) {
    ENTER(NEED_CONTEXT);
    return copy_3d(request, BLOCKING);
}

cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *request, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    return copy_3d(request, stream);
}

#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM /* peer copies have no twins */
static cudaError_t copy_peer(void *to, int to_device, const void *from, int from_device,
                             size_t size, cudaStream_t stream) {
    CUcontext to_context, from_context;
    TRY(context_of_device(to_device, &to_context));
    TRY(context_of_device(from_device, &from_context));
    SUBMIT(cuMemcpyPeer, cuMemcpyPeerAsync, DEVICE(to), to_context, DEVICE(from), from_context,
           size);
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device,
                           size_t size) {
    ENTER(NEED_CONTEXT);
    return copy_peer(to, to_device, from, from_device, size, BLOCKING);
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t size, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    return copy_peer(to, to_device, from, from_device, size, stream);
}
#endif

cudaError_t cudaMemcpyBatchAsync(void *const *to, const void *const *from, const size_t *sizes,
                                 size_t count, struct cudaMemcpyAttributes *attributes,
                                 size_t *starts, size_t attribute_count, cudaStream_t stream) {
    ENTER(NEED_CONTEXT);
    FORWARD(cuMemcpyBatchAsync, (CUdeviceptr *)to, (CUdeviceptr *)from, (size_t *)sizes, count,
            (CUmemcpyAttributes *)attributes, starts, attribute_count, stream);
}
