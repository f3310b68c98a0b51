/* The bytes of a copy or memset move when it is submitted; only its time is spent in the stream. */
#include "memory.h"

enum { LATENCY_NS = 1000, BUS_BYTES_PER_NS = 25, DEVICE_BYTES_PER_NS = 1000 };

static size_t span(const struct region *region, const struct extent *extent) {
    return (extent->depth - 1) * region->slice_pitch + (extent->height - 1) * region->pitch +
           extent->width;
}

static CUresult check(const struct region *region, const struct extent *extent) {
    const struct block *block = block_at(region->address);
    VALID(region->address && (extent->height == 1 || region->pitch >= extent->width));
    if (!block && is_device_address(region->address)) {
        driver_log("Simulated: no allocation was found at that address");
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (block && span(region, extent) > block->address + block->size - region->address) {
        driver_log("Simulated: the range of %zu bytes exceeds the allocation of %zu bytes",
                   span(region, extent), block->size);
        return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

static CUresult check_sides(const struct work *work) {
    TRY(check(&work->to, &work->extent));
    if (work->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return check(&work->from, &work->extent);
    VALID(block_at(work->to.address) && work->to.address % work->value_size == 0);
    return CUDA_SUCCESS;
}

void transfer_set_duration(struct work *work) {
    bool on_device = is_device_address(work->to.address) &&
                     (!work->from.address || is_device_address(work->from.address));
    size_t bytes = work->extent.width * work->extent.height * work->extent.depth;
    work->behaviour.duration_ns =
        LATENCY_NS + (int64_t)(bytes / (on_device ? DEVICE_BYTES_PER_NS : BUS_BYTES_PER_NS));
}

static char *bytes_at(CUdeviceptr address) {
    struct block *block = block_at(address);
    return block ? block_bytes(block) + (address - block->address) : (char *)address;
}

static void fill(char *row, const struct work *work) {
    if (work->value_size == 1)
        memset(row, (int)work->value, work->extent.width);
    else
        for (size_t at = 0; at < work->extent.width; at += work->value_size)
            memcpy(row + at, &work->value, work->value_size);
}

/* Lets a test clear gigabytes that the host does not have. */
static bool clears_untouched_block(const struct work *work) {
    const struct block *block = block_at(work->to.address);
    return work->type == CU_GRAPH_NODE_TYPE_MEMSET && work->value == 0 &&
           block->kind < BLOCK_MAPPING && !block->store.bytes;
}

CUresult transfer_bytes(const struct work *work) {
    TRY(check_sides(work));
    if (clears_untouched_block(work))
        return CUDA_SUCCESS;
    char *to = bytes_at(work->to.address);
    const char *from = work->from.address ? bytes_at(work->from.address) : NULL;
    for (size_t z = 0; z < work->extent.depth; z++) {
        for (size_t y = 0; y < work->extent.height; y++) {
            char *row = to + z * work->to.slice_pitch + y * work->to.pitch;
            if (from)
                memmove(row, from + z * work->from.slice_pitch + y * work->from.pitch,
                        work->extent.width);
            else
                fill(row, work);
        }
    }
    return CUDA_SUCCESS;
}
