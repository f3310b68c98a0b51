/* A caching allocator and an autograd engine. */
#include "mock_torch.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdlib.h>

static struct cache {
    int64_t allocated, reserved;
} caches[2], *cache = caches;
static int64_t cap = INT64_MAX, largest = INT64_MAX, miscount;
static int uses_pool;
static uintptr_t last_address = 0x1000;

static uint64_t device(void) {
    return (uint64_t)PADDING << 16 | (uint64_t)(cache - caches) << 8 | 1;
}

void cache_reserve(int64_t bytes) {
    void *segment;
    if (cudaMalloc(&segment, bytes) == cudaSuccess)
        cache->reserved += bytes;
}

void cache_limit(int64_t new_cap, int64_t new_largest) {
    cap = new_cap;
    largest = new_largest;
}

void cache_miscount(void) {
    miscount = 512;
}

void cache_use_device(int index) {
    cudaSetDevice(index);
    cache = &caches[index];
}

void cache_use_pool(void) {
    uses_pool = 1;
}

void *tensor_new(int64_t bytes) {
    void *tensor = NULL;
    if (uses_pool) {
        cudaMallocAsync(&tensor, bytes, NULL);
        return tensor;
    }
    int64_t reserved = cache->reserved;
    if (bytes > largest || cache->allocated + bytes > reserved) {
        for (int attempt = 0; attempt < 2 && cache->reserved == reserved && bytes <= cap - reserved;
             attempt++)
            cache_reserve(bytes);
        if (cache->reserved == reserved) {
            out_of_memory(bytes, cache->allocated, reserved, device());
            return NULL;
        }
    }
    cache->allocated += bytes;
    tensor = (void *)(last_address += 512);
    memory_usage(tensor, bytes, cache->allocated + miscount, cache->reserved, device());
    return tensor;
}

void tensor_delete(void *tensor, int64_t bytes) {
    if (uses_pool) {
        cudaFreeAsync(tensor, NULL);
        return;
    }
    cache->allocated -= bytes;
    memory_usage(tensor, -bytes, cache->allocated + miscount, cache->reserved, device());
}

static struct node *node_numbered(int number_word, uint64_t number, int64_t gradient_bytes) {
    struct node *node = calloc(1, sizeof *node);
    if (!node)
        abort();
    node->words[1] = number_word == 3 ? (uintptr_t)node : 0x100000001;
    node->words[number_word] = number;
    node->words[number_word + 3] = current_thread();
    node->gradient_bytes = gradient_bytes;
    return node;
}

struct node *node_new(int number_word, int64_t gradient_bytes) {
    return node_numbered(number_word, take_number(), gradient_bytes);
}

struct node *node_that_accumulates(int64_t gradient_bytes) {
    return node_numbered(3, UINT64_MAX, gradient_bytes);
}

void node_set_hook(struct node *node, void (*hook)(void)) {
    node->hook = hook;
}

void node_run_here(struct node *node) {
    evaluate((void *)1, (void *)20, node, (void *)300, (void *)4000);
}

static void *run_all(void *nodes) {
    for (struct node **node = nodes; *node; node++)
        node_run_here(*node);
    return NULL;
}

void node_run(struct node *node, struct node *next) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_all, (struct node *[]){node, next, NULL});
    pthread_join(thread, NULL);
}
