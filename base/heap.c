#include "base/heap.h"

#include "base/lock.h"

#include <sys/mman.h>

enum { GRAIN = 16, LARGEST_SMALL = 4096, CHUNK_SIZE = 256 * 1024 };

PER_PROCESS atomic_bool heap_exhausted;

static PER_PROCESS struct {
    struct lock lock;
    char *unused;
    size_t unused_size;
    void *free_lists[LARGEST_SMALL / GRAIN + 1];
} heap;

void *pages_alloc(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void pages_free(void *pages, size_t size) {
    munmap(pages, size);
}

static size_t grains(size_t size) {
    return size ? (size + GRAIN - 1) / GRAIN : 1;
}

static void *carve(size_t size) {
    if (heap.unused_size < size) {
        char *chunk = pages_alloc(CHUNK_SIZE);
        if (!chunk)
            return NULL;
        heap.unused = chunk;
        heap.unused_size = CHUNK_SIZE;
    }
    heap.unused_size -= size;
    heap.unused += size;
    return heap.unused - size;
}

static void *alloc_small(size_t size) {
    void **list = &heap.free_lists[grains(size)];
    lock_take(&heap.lock);
    void *memory = *list;
    if (memory)
        *list = *(void **)memory;
    else
        memory = carve(grains(size) * GRAIN);
    lock_release(&heap.lock);
    return memory ? memset(memory, 0, size) : NULL;
}

APART void *heap_alloc(size_t size) {
    if (LOAD(heap_exhausted))
        return NULL;
    void *memory = size <= LARGEST_SMALL ? alloc_small(size) : pages_alloc(size);
    if (!memory)
        STORE(heap_exhausted, true);
    return memory;
}

APART void heap_free(void *memory, size_t size) {
    if (!memory)
        return;
    if (size > LARGEST_SMALL) {
        pages_free(memory, size);
        return;
    }
    void **list = &heap.free_lists[grains(size)];
    lock_take(&heap.lock);
    *(void **)memory = *list;
    *list = memory;
    lock_release(&heap.lock);
}
