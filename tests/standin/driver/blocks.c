#include "memory.h"

#include <search.h>
#include <utlist.h>

static void *tree;
static struct block *blocks;

static int compare_ranges(const void *left, const void *right) {
    const struct block *a = left, *b = right;
    return (a->address >= b->address + b->size) - (a->address + a->size <= b->address);
}

/* Small blocks share 2 MiB chunks, and a large one takes whole chunks. */
static void charge(const struct block *block, bool taken) {
    if (block->kind != BLOCK_DEVICE && block->kind != BLOCK_ARRAY && block->kind != BLOCK_GRAPH)
        return;
    struct device *device = &devices[block->device];
    bool small = block->size <= MIB;
    size_t *account = small ? &device->small_block_bytes : &device->used_bytes;
    size_t bytes = round_up(block->size, small ? 512 : 2 * MIB);
    *account = taken ? *account + bytes : *account - bytes;
}

struct block *block_insert(struct block block) {
    static uint64_t last_serial;
    struct block *kept = must_allocate(sizeof *kept);
    *kept = block;
    kept->serial = ++last_serial;
    struct block **slot = tsearch(kept, &tree, compare_ranges);
    if (!slot || *slot != kept) {
        free(kept);
        return NULL;
    }
    DL_APPEND(blocks, kept);
    charge(kept, true);
    return kept;
}

struct block *block_create(enum block_kind kind, size_t size, int device, CUcontext context) {
    struct block block = {
        .size = size, .kind = kind, .device = device, .context = context, .store.size = size};
    block.address =
        kind >= BLOCK_MANAGED ? (uintptr_t)store_bytes(&block.store) : addresses_take(size);
    return block_insert(block);
}

struct block *block_at(CUdeviceptr address) {
    struct block **slot =
        tfind(&(struct block){.address = address, .size = 1}, &tree, compare_ranges);
    return slot ? *slot : NULL;
}

struct block *block_starting_at(CUdeviceptr address) {
    struct block *block = block_at(address);
    return block && block->address == address ? block : NULL;
}

struct block *blocks_first(void) {
    return blocks;
}

char *block_bytes(struct block *block) {
    if (block->physical)
        return physical_bytes(block->physical) + block->physical_offset;
    return block->kind >= BLOCK_MANAGED ? (char *)block->address : store_bytes(&block->store);
}

void block_migrate(struct block *block, bool to_device) {
    devices[block->device].managed_bytes +=
        block->size * to_device - block->size * block->is_on_device;
    block->is_on_device = to_device;
}

void block_destroy(struct block *block) {
    block_migrate(block, false);
    charge(block, false);
    if (block->pool)
        pool_give_back(block->pool, block->size);
    if (block->kind < BLOCK_MAPPING && block->kind != BLOCK_GRAPH)
        addresses_return(block->address, block->size);
    store_release(&block->store);
    tdelete(block, &tree, compare_ranges);
    DL_DELETE(blocks, block);
    free(block);
}

void blocks_destroy_in(CUcontext context) {
    for (struct block *block = blocks, *next; block; block = next) {
        next = block->next;
        if (block->context == context)
            block_destroy(block);
    }
}
