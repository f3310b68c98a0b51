#include "record/virtual_memory.h"

#include "base/hash.h"

#include <pthread.h>

/* Its own address is its key in the ledger. */
struct physical {
    size_t references;
};

enum role { HANDLE, MAPPING };

struct reference {
    uint64_t key; /* the handle, or the mapping's address */
    enum role role;
    size_t extent; /* how many times the handle is held, or the mapping's size */
    struct physical *physical;
    struct reference *next_set_aside;
    UT_hash_handle hh;
};

static PER_PROCESS pthread_mutex_t lock;
static PER_PROCESS struct reference *tables[2];

static struct reference *find(enum role role, uint64_t key) {
    struct reference *reference;
    HASH_FIND(hh, tables[role], &key, sizeof key, reference);
    return reference;
}

static void list(struct reference *reference) {
    struct reference *held = reference->role == HANDLE ? find(HANDLE, reference->key) : NULL;
    if (held) {
        held->extent++;
        heap_free(reference, sizeof *reference);
    } else {
        HASH_ADD(hh, tables[reference->role], key, sizeof reference->key, reference);
    }
}

static struct reference *new_reference(enum role role, uint64_t key, size_t extent,
                                       struct physical *physical) {
    struct reference *reference = heap_alloc(sizeof *reference);
    if (reference)
        *reference = (struct reference){key, role, extent, physical, NULL, {0}};
    return reference;
}

static void add(enum role role, uint64_t key, size_t extent, struct physical *physical) {
    struct reference *reference = new_reference(role, key, extent, physical);
    if (reference) {
        physical->references++;
        list(reference);
    }
}

void virtual_create(const struct allocation *allocation) {
    pthread_mutex_lock(&lock);
    struct reference *held = find(HANDLE, allocation->address);
    struct physical *physical = held ? held->physical : heap_alloc(sizeof *physical);
    if (physical)
        add(HANDLE, allocation->address, 1, physical);
    if (physical && !held) {
        struct allocation block = *allocation;
        block.address = (uintptr_t)physical;
        ledger_add(&block);
    }
    pthread_mutex_unlock(&lock);
}

void virtual_retain(uint64_t handle, uintptr_t mapped_address) {
    pthread_mutex_lock(&lock);
    struct reference *mapping = find(MAPPING, mapped_address);
    if (!mapping)
        for (mapping = tables[MAPPING];
             mapping && mapped_address - mapping->key >= mapping->extent;)
            mapping = mapping->hh.next;
    if (mapping)
        add(HANDLE, handle, 1, mapping->physical);
    pthread_mutex_unlock(&lock);
}

void virtual_map(uintptr_t address, size_t size, uint64_t handle) {
    pthread_mutex_lock(&lock);
    struct reference *held = find(HANDLE, handle);
    if (held)
        add(MAPPING, address, size, held->physical);
    pthread_mutex_unlock(&lock);
}

struct reference *virtual_begin_release(uint64_t handle) {
    pthread_mutex_lock(&lock);
    struct reference *held = find(HANDLE, handle);
    if (held && held->extent > 1) {
        held->extent--;
        held = new_reference(HANDLE, handle, 1, held->physical);
    } else if (held) {
        HASH_DELETE(hh, tables[HANDLE], held);
        held->next_set_aside = NULL;
    }
    pthread_mutex_unlock(&lock);
    return held;
}

static void set_aside(struct reference *mapping, struct reference **all) {
    HASH_DELETE(hh, tables[MAPPING], mapping);
    mapping->next_set_aside = *all;
    *all = mapping;
}

struct reference *virtual_begin_unmap(uintptr_t address, size_t size) {
    struct reference *all = NULL, *mapping, *next;
    size_t covered = 0;
    pthread_mutex_lock(&lock);
    while (covered < size && (mapping = find(MAPPING, address + covered))) {
        covered += mapping->extent;
        set_aside(mapping, &all);
    }
    if (covered < size) /* the range has gaps */
        HASH_ITER (hh, tables[MAPPING], mapping, next)
            if (mapping->key - address < size)
                set_aside(mapping, &all);
    pthread_mutex_unlock(&lock);
    return all;
}

void virtual_finish(struct reference *references, bool succeeded, int64_t time_ns) {
    pthread_mutex_lock(&lock);
    for (struct reference *reference = references, *next; reference; reference = next) {
        next = reference->next_set_aside;
        if (!succeeded) {
            list(reference);
            continue;
        }
        if (--reference->physical->references == 0) {
            struct block freed;
            ledger_take(SPACE_PHYSICAL, (uintptr_t)reference->physical, NULL, time_ns, &freed);
            heap_free(reference->physical, sizeof *reference->physical);
        }
        heap_free(reference, sizeof *reference);
    }
    pthread_mutex_unlock(&lock);
}
