/* As much of PyTorch as the tracer listens to, under PyTorch's own symbols. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { PADDING = 0x5a5a }; /* whatever follows a c10::Device in its register */

struct node {
    uint64_t words[8];
    int64_t gradient_bytes;
    void (*hook)(void);
};

void memory_usage(void *address, int64_t bytes, size_t allocated, size_t reserved,
                  uint64_t device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void out_of_memory(int64_t bytes, size_t allocated, size_t reserved,
                   uint64_t device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");
uint64_t take_number(void) __asm__("_ZN2at15sequence_number17get_and_incrementEv");
uint64_t current_thread(void) __asm__("_ZN2at14RecordFunction15currentThreadIdEv");
void evaluate(void *engine, void *task, struct node *node, void *inputs, void *queue) __asm__(
    "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERN"
    "S0_11InputBufferERKS2_INS0_10ReadyQueueEE");

/* A sum over all that the real functions were given. */
long mock_heard(void);

/* Takes a segment. The cache takes more only if it is empty, and has no holes. */
void cache_reserve(int64_t bytes);
/* Requests above `largest` then fail, as in a cache that is cut up. */
void cache_limit(int64_t cap, int64_t largest);
void cache_miscount(void);
void cache_use_device(int device);
/* As backend:cudaMallocAsync. */
void cache_use_pool(void);

/* NULL if memory has run out. */
void *tensor_new(int64_t bytes);
void tensor_delete(void *tensor, int64_t bytes);

/* `number_word` is 3 for the layout with a weak pointer, and 2 for the one without. */
struct node *node_new(int number_word, int64_t gradient_bytes);
struct node *node_that_accumulates(int64_t gradient_bytes);
void node_set_hook(struct node *node, void (*hook)(void));
/* On a thread of the engine's. */
void node_run(struct node *node, struct node *next);
void node_run_here(struct node *node);
