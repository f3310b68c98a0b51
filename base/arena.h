/* Memory for one job, such as a report, that is released all at once. Takes no lock and never
 * calls malloc. When memory runs out it abandons the job, so callers need no checks. */
#pragma once

#include "base/common.h"

#include <setjmp.h>

struct arena {
    struct arena_chunk *chunks;
    char *unused;
    size_t unused_size;
    jmp_buf *out_of_memory;
};

typedef void arena_job(struct arena *arena, void *argument);
/* False if memory ran out before the job had finished. The second gives it an arena of its own. */
bool arena_try(struct arena *arena, arena_job *job, void *argument);
bool with_arena(arena_job *job, void *argument);

/* If set, it is called instead of abandoning a job, and does not return. */
extern void (*arena_on_out_of_memory)(void);

/* Zeroed memory. */
void *arena_alloc(struct arena *arena, size_t size);
/* A zero byte follows the copy, so it also serves for part of a string. */
void *arena_copy(struct arena *arena, const void *data, size_t size);
/* NULL stays NULL. */
char *arena_text(struct arena *arena, const char *text);
PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);
void arena_release(struct arena *arena);

/* A map from byte strings, which it copies, to one word. A new key's word is zero. */
struct arena_map {
    struct arena_map_node *root;
};
uintptr_t *arena_map_at(struct arena *arena, struct arena_map *map, const void *key, size_t size);

/* An array that grows inside an arena. Adding may move the items. */
#define LIST(type)                  \
    struct {                        \
        type *items;                \
        size_t count, capacity;     \
        struct arena_map positions; \
    }
typedef LIST(void) any_list;

/* Appends a zeroed item and returns it. `list` points to any LIST. */
void *list_grow(struct arena *arena, void *list, size_t item_size);
#define LIST_ADD(arena, list) \
    ((__typeof__((list).items))list_grow(arena, &(list), sizeof *(list).items))

/* The item that was added under this key, or else a new one. Keys hold until the list is sorted or
 * shortened. */
void *list_at(struct arena *arena, void *list, size_t item_size, const void *key, size_t key_size);
#define LIST_AT(arena, list, key, key_size) \
    ((__typeof__((list).items))list_at(arena, &(list), sizeof *(list).items, key, key_size))

#define LIST_EACH(item, list)                            \
    for (__typeof__(*(list).items) *item = (list).items; \
         item && item < (list).items + (list).count; item++)

/* A stable sort; qsort may call malloc. `compare` gets what lies at `offset` in each item. */
void sort_items(struct arena *arena, void *items, size_t count, size_t item_size, size_t offset,
                int (*compare)(const void *, const void *));
#define LIST_SORT(arena, list, compare) \
    sort_items(arena, (list).items, (list).count, sizeof *(list).items, 0, compare)
#define LIST_SORT_BY(arena, list, member, compare)                      \
    sort_items(arena, (list).items, (list).count, sizeof *(list).items, \
               offsetof(__typeof__(*(list).items), member), compare)

static inline int larger_first(int64_t a, int64_t b) {
    return (a < b) - (a > b);
}

/* These order items or members that are int64_t. */
static inline int ascending(const void *a, const void *b) {
    return larger_first(*(const int64_t *)b, *(const int64_t *)a);
}

static inline int descending(const void *a, const void *b) {
    return ascending(b, a);
}
