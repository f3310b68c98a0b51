/* Devices, contexts, and the handles that live in them. */
#pragma once

#include "entry.h"

#include <uthash.h>

#define CONTEXT_BYTES (526 * MIB)
#define GREEN_CONTEXT_BYTES (4 * MIB)
enum { USUAL_STACK_BYTES = 1024, MOST_RESIDENT_THREADS = 132 * 2048 };

struct device {
    int physical; /* its number before CUDA_VISIBLE_DEVICES */
    size_t used_bytes, small_block_bytes, managed_bytes, others_bytes;
    bool unavailable; /* after a fault and a reset */
    CUmemoryPool default_pool, current_pool;
};

extern struct device devices[];
extern int device_count;

int devices_discover(void);
size_t device_free_bytes(int device);

bool location_is_host(CUmemLocation location);
/* 0 for the host. */
int location_device(CUmemLocation location);

#define VALID_DEVICE(device) \
    REQUIRE((device) >= 0 && (device) < device_count, CUDA_ERROR_INVALID_DEVICE)

enum { MOST_QUEUES = 32 };

struct queue {
    CUstream stream; /* the first of those that have work in it */
    int64_t held_until;
};

struct CUctx_st {
    atomic_bool alive;
    atomic_int device;
    atomic_uint flags;
    unsigned long long id;
    int retains;
    CUcontext parent; /* of a green context */
    size_t stack_bytes;
    uint64_t textures, surfaces; /* a bit for each number in use */
    CUstream legacy_stream;
    int64_t busy_until, blocking_busy_until, full_until;
    struct gate *gate; /* of all its streams */
    CUresult fault;
    int64_t fault_time;
    uint64_t peers;
    struct queue queues[MOST_QUEUES];
    size_t queue_count, queues_shared;
};

CUcontext context_current(void);
bool context_is_primary(CUcontext context);
/* Succeeds if the context can do work; otherwise says why not. */
CUresult context_check(CUcontext context);
/* A green context's memory and modules are its parent's. */
CUcontext context_for_memory(CUcontext context);
CUresult context_set_stack(CUcontext context, size_t bytes);

/* Sets what the driver holds in the context for `holder`. */
CUresult overhead_take(CUcontext context, const void *holder, size_t bytes);
/* `owner` is a context or a holder. */
void overheads_release(const void *owner);

enum handle_type {
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_ENDED_EVENT,
    HANDLE_MODULE,
    HANDLE_LIBRARY,
    HANDLE_FUNCTION,
    HANDLE_KERNEL,
    HANDLE_ARRAY,
    HANDLE_MIPMAP,
    HANDLE_POOL,
    HANDLE_PHYSICAL,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_EXECUTABLE,
    HANDLE_EXTERNAL,
    HANDLE_GRAPHICS,
};

/* The first member of everything that a program holds a handle to. */
struct handle {
    void *self;
    enum handle_type type;
    const void *owner; /* a context or another handle, which takes this one with it */
    void (*finish)(void *self);
    UT_hash_handle hh;
};

void *handle_create(enum handle_type type, size_t size, const void *owner);
bool handle_is(const void *handle, enum handle_type type);
void handle_destroy(void *handle);
void handles_destroy_owned_by(const void *owner);

#define VALID_HANDLE(handle, type) REQUIRE(handle_is(handle, type), CUDA_ERROR_INVALID_HANDLE)
