/* Every block of memory that the driver knows, by address. */
#pragma once

#include "streams.h"

enum block_kind {
    BLOCK_DEVICE,
    BLOCK_EXTERNAL,
    BLOCK_POOL,
    BLOCK_GRAPH,
    BLOCK_ARRAY,
    BLOCK_VARIABLE,
    BLOCK_IPC,
    BLOCK_MAPPING,
    /* These lie at addresses that the host can use. */
    BLOCK_MANAGED,
    BLOCK_PINNED,
    BLOCK_REGISTERED,
};

/* Host memory behind a block, mapped at first use. */
struct store {
    char *bytes;
    size_t size;
    int shared_file; /* 0 until it is exported */
};

struct block {
    CUdeviceptr address;
    size_t size;
    enum block_kind kind;
    int device;
    CUcontext context; /* NULL if it outlives contexts */
    struct store store;
    CUmemoryPool pool;
    struct physical *physical;
    size_t physical_offset;
    uint64_t serial, exporter;
    unsigned flags, opens;
    bool is_on_device; /* managed memory, after a prefetch */
    struct block *prev, *next;
};

/* Device addresses lie where nothing is ever mapped, so the host crashes on touching one. */
CUdeviceptr addresses_take(size_t size);
void addresses_return(CUdeviceptr address, size_t size);
bool is_device_address(CUdeviceptr address);

char *store_bytes(struct store *store);
int store_export(struct store *store);
bool store_import(struct store *store, int file);
void store_release(struct store *store);

struct block *block_create(enum block_kind kind, size_t size, int device, CUcontext context);
/* NULL if it would overlap another. */
struct block *block_insert(struct block block);
struct block *block_at(CUdeviceptr address);
struct block *block_starting_at(CUdeviceptr address);
struct block *blocks_first(void);
char *block_bytes(struct block *block);
void block_migrate(struct block *block, bool to_device);
void block_destroy(struct block *block);
void blocks_destroy_in(CUcontext context);

/* Takes device memory for a block of the current context. */
CUresult memory_allocate(enum block_kind kind, size_t size, CUdeviceptr *address);
CUresult memory_free(CUdeviceptr address);

CUresult pool_allocate(CUmemoryPool pool, size_t size, CUdeviceptr *address);
CUmemoryPool pool_of_device(int device);
void pool_give_back(CUmemoryPool pool, size_t size);
void pools_release_spare(void);

char *physical_bytes(struct physical *physical);

struct CUarray_st {
    struct handle handle;
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    struct region region;
    size_t element_size;
};

void transfer_set_duration(struct work *work);
CUresult transfer_bytes(const struct work *work);
