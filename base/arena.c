#include "base/arena.h"

#include "base/hash.h"

#include <sys/param.h>

enum { ALIGNMENT = 16, CHUNK_SIZE = 256 * 1024 };

struct arena_chunk {
    struct arena_chunk *older;
    size_t size;
};

void (*arena_on_out_of_memory)(void);

void *arena_alloc(struct arena *arena, size_t size) {
    size = (size + ALIGNMENT) & ~(size_t)(ALIGNMENT - 1);
    if (size > arena->unused_size) {
        size_t chunk_size = sizeof(struct arena_chunk) + size + CHUNK_SIZE;
        struct arena_chunk *chunk = pages_alloc(chunk_size);
        if (!chunk && arena_on_out_of_memory)
            arena_on_out_of_memory();
        if (!chunk)
            longjmp(*arena->out_of_memory, 1);
        *chunk = (struct arena_chunk){arena->chunks, chunk_size};
        arena->chunks = chunk;
        arena->unused = (char *)(chunk + 1);
        arena->unused_size = size + CHUNK_SIZE;
    }
    arena->unused_size -= size;
    arena->unused += size;
    return arena->unused - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size) {
    return memcpy(arena_alloc(arena, size + 1), data, size);
}

char *arena_text(struct arena *arena, const char *text) {
    return text ? arena_copy(arena, text, strlen(text)) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    size_t size = FORMAT_INTO(NULL, 0, format) + 1;
    char *text = arena_alloc(arena, size);
    FORMAT_INTO(text, size, format);
    return text;
}

void arena_release(struct arena *arena) {
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->older;
        pages_free(chunk, chunk->size);
    }
    arena->unused = NULL;
    arena->unused_size = 0;
}

bool arena_try(struct arena *arena, arena_job *job, void *argument) {
    jmp_buf own, *outer = arena->out_of_memory;
    arena->out_of_memory = &own;
    bool ran_out = setjmp(own) != 0;
    if (!ran_out)
        job(arena, argument);
    arena->out_of_memory = outer;
    return !ran_out;
}

bool with_arena(arena_job *job, void *argument) {
    struct arena arena = {0};
    bool finished = arena_try(&arena, job, argument);
    arena_release(&arena);
    return finished;
}

void *list_grow(struct arena *arena, void *list, size_t item_size) {
    any_list grown;
    memcpy(&grown, list, sizeof grown);
    if (grown.count >= grown.capacity) {
        grown.capacity = grown.count ? 2 * grown.count : 2;
        void *items = arena_alloc(arena, grown.capacity * item_size);
        grown.items = grown.count ? memcpy(items, grown.items, grown.count * item_size) : items;
    }
    void *item = (char *)grown.items + grown.count++ * item_size;
    memcpy(list, &grown, sizeof grown);
    return memset(item, 0, item_size);
}

void *list_at(struct arena *arena, void *list, size_t item_size, const void *key, size_t key_size) {
    void *positions = (char *)list + offsetof(any_list, positions);
    uintptr_t *position = arena_map_at(arena, positions, key, key_size);
    any_list known;
    memcpy(&known, list, sizeof known);
    if (*position)
        return (char *)known.items + (*position - 1) * item_size;
    *position = known.count + 1;
    return list_grow(arena, list, item_size);
}

void sort_items(struct arena *arena, void *items, size_t count, size_t item_size, size_t offset,
                int (*compare)(const void *, const void *)) {
    if (count < 2)
        return;
    size_t total = count * item_size;
    char *from = items, *to = arena_alloc(arena, total);
    for (size_t run = item_size; run < total; run *= 2) {
        const char *keys = from + offset;
        for (size_t out = 0; out < total;) {
            size_t left = out, left_end = MIN(out + run, total);
            size_t right = left_end, right_end = MIN(left_end + run, total);
            for (; out < right_end; out += item_size) {
                bool take_left = right == right_end ||
                                 (left < left_end && compare(keys + left, keys + right) <= 0);
                size_t *next = take_left ? &left : &right;
                memcpy(to + out, from + *next, item_size);
                *next += item_size;
            }
        }
        char *merged = to;
        to = from;
        from = merged;
    }
    if (from != items)
        memcpy(items, from, total);
}

/* A trie on the key's hash: it never needs to be resized. */
struct arena_map_node {
    struct arena_map_node *children[4];
    uintptr_t value;
    size_t key_size;
    char key[];
};

uintptr_t *arena_map_at(struct arena *arena, struct arena_map *map, const void *key, size_t size) {
    struct arena_map_node **place = &map->root;
    for (uint64_t hash = hash_bytes(key, size); *place; hash >>= 2) {
        if ((*place)->key_size == size && memcmp((*place)->key, key, size) == 0)
            return &(*place)->value;
        place = &(*place)->children[hash & 3];
    }
    *place = arena_alloc(arena, sizeof **place + size);
    (*place)->key_size = size;
    memcpy((*place)->key, key, size);
    return &(*place)->value;
}
