/* The functions that PyTorch's libraries call by name, here and in mock_cache.c. */
#include "mock_torch.h"

static long heard;
static _Thread_local uint64_t next_number, thread_number;
static _Atomic uint64_t threads;

long mock_heard(void) {
    return heard;
}

void memory_usage(void *address, int64_t bytes, size_t allocated, size_t reserved,
                  uint64_t device) {
    heard += (address != NULL) + (bytes > 0) + (allocated <= reserved) + (device >> 16 == PADDING);
}

void out_of_memory(int64_t bytes, size_t allocated, size_t reserved, uint64_t device) {
    heard += bytes + (allocated <= reserved) + (device >> 16 == PADDING);
}

uint64_t take_number(void) {
    return next_number++;
}

uint64_t current_thread(void) {
    return thread_number ? thread_number : (thread_number = ++threads);
}

void evaluate(void *engine, void *task, struct node *node, void *inputs, void *queue) {
    heard += (long)engine + (long)task + (long)inputs + (long)queue;
    if (node->gradient_bytes)
        tensor_new(node->gradient_bytes);
    if (node->hook)
        node->hook();
}
