#include "record/virtual_memory.h"

#include "base/hash.h"
#include "base/lock.h"

/* A piece of physical memory. The ledger knows it by this record's address. */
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
    const struct stack *stack; /* that made a mapping */
    UT_hash_handle hh;
};

static PER_PROCESS struct lock lock;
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
        *reference = (struct reference){key, role, extent, physical, NULL, NULL, {0}};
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
    lock_take(&lock);
    struct reference *held = find(HANDLE, allocation->address);
    struct physical *physical = held ? held->physical : heap_alloc(sizeof *physical);
    if (physical)
        add(HANDLE, allocation->address, 1, physical);
    if (physical && !held) {
        struct allocation block = *allocation;
        block.address = (uintptr_t)physical;
        ledger_add(&block);
    }
    lock_release(&lock);
}

void virtual_retain(uint64_t handle, uintptr_t mapped_address) {
    lock_take(&lock);
    struct reference *mapping = find(MAPPING, mapped_address);
    if (!mapping)
        for (mapping = tables[MAPPING];
             mapping && mapped_address - mapping->key >= mapping->extent;)
            mapping = mapping->hh.next;
    if (mapping)
        add(HANDLE, handle, 1, mapping->physical);
    lock_release(&lock);
}

void virtual_map(uintptr_t address, size_t size, uint64_t handle, const struct stack *stack) {
    lock_take(&lock);
    struct reference *held = find(HANDLE, handle);
    if (held)
        add(MAPPING, address, size, held->physical);
    struct reference *mapping = find(MAPPING, address);
    if (mapping)
        mapping->stack = stack;
    lock_release(&lock);
}

bool virtual_find_mapping(uintptr_t address, size_t size, const struct stack **stack) {
    lock_take(&lock);
    const struct reference *mapping = tables[MAPPING];
    while (mapping && mapping->key - address >= size && address - mapping->key >= mapping->extent)
        mapping = mapping->hh.next;
    *stack = mapping ? mapping->stack : NULL;
    lock_release(&lock);
    return mapping != NULL;
}

struct reference *virtual_begin_release(uint64_t handle) {
    lock_take(&lock);
    struct reference *held = find(HANDLE, handle);
    if (held && held->extent > 1) {
        held->extent--;
        held = new_reference(HANDLE, handle, 1, held->physical);
    } else if (held) {
        HASH_DELETE(hh, tables[HANDLE], held);
        held->next_set_aside = NULL;
    }
    lock_release(&lock);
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
    lock_take(&lock);
    while (covered < size && (mapping = find(MAPPING, address + covered))) {
        covered += mapping->extent;
        set_aside(mapping, &all);
    }
    if (covered < size) /* the range has gaps */
        HASH_ITER (hh, tables[MAPPING], mapping, next)
            if (mapping->key - address < size)
                set_aside(mapping, &all);
    lock_release(&lock);
    return all;
}

void virtual_finish(struct reference *references, bool succeeded, int64_t time_ns) {
    lock_take(&lock);
    for (struct reference *reference = references, *next; reference; reference = next) {
        next = reference->next_set_aside;
        if (!succeeded) {
            list(reference);
            continue;
        }
        if (--reference->physical->references == 0) {
            struct block freed;
            ledger_take(KIND_VIRTUAL, (uintptr_t)reference->physical, NULL, time_ns, &freed);
            heap_free(reference->physical, sizeof *reference->physical);
        }
        heap_free(reference, sizeof *reference);
    }
    lock_release(&lock);
}
