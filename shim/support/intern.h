/* Tables that only grow, up to a cap. Reading takes no lock, so they serve a launch's
 * path and a signal handler alike. A record starts with its key, which must have no padding. */
#pragma once

#include "base/hash.h"

struct intern_entry {
    _Atomic(struct intern_entry *) newer;
    uint32_t hash, key_size;
    uint64_t record[];
};

/* Open addressing, at most a quarter full. It starts small and grows, since each page that a launch
 * touches is likely to have left the processor's caches. A reader may still hold an outgrown one,
 * so none is freed. */
struct intern_index {
    size_t mask;
    _Atomic(struct intern_entry *) slots[];
};

struct intern_state {
    _Atomic(struct intern_index *) index;
    size_t count;
    _Atomic(struct intern_entry *) oldest;
    struct intern_entry *newest;
    atomic_size_t bytes;
    atomic_uint_least64_t refused;
    const struct intern_table *next_full;
};

struct intern_table {
    const char *contents; /* for the report's note when the table is full */
    struct intern_state *state;
    bool only_details; /* being full loses no leak, error, count or line */
};

#define DEFINE_INTERN_TABLE(name, contents, only_details) \
    static PER_PROCESS struct intern_state name##_state;  \
    const struct intern_table name = {contents, &name##_state, only_details}
#define INTERN_TABLE(name, contents) DEFINE_INTERN_TABLE(name, contents, false)
#define DETAIL_TABLE(name, contents) DEFINE_INTERN_TABLE(name, contents, true)

/* For a suite of tests, each of which has stacks of its own. It leaves the tables of details alone.
 */
void intern_raise_caps(void);
size_t intern_cap(const struct intern_table *table);

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

static inline const struct intern_entry *intern_entry_of(const void *record) {
    return (const void *)((const char *)record - offsetof(struct intern_entry, record));
}

/* Inline, so that the hash and the comparison are made for the key's size. */
ALWAYS_INLINE void *intern_find(const struct intern_table *table, const void *key,
                                size_t key_size) {
    const struct intern_index *index = table->state->index;
    if (UNLIKELY(!index))
        return NULL;
    uint32_t hash = (uint32_t)hash_bytes(key, key_size);
    struct intern_entry *entry;
    for (size_t at = hash; (entry = index->slots[at & index->mask]); at++)
        if (entry->hash == hash && entry->key_size == key_size &&
            memcmp(entry->record, key, key_size) == 0)
            return entry->record;
    return NULL;
}

/* The same, given the record that the thread found last, or NULL. A long loop meets its records in
 * the order that it added them, so the next one is tried first and the one after it is fetched.
 * That saves a model of thousands of lines several cache misses at each launch. */
ALWAYS_INLINE void *intern_find_after(const struct intern_table *table, void *last, const void *key,
                                      size_t key_size) {
    if (last && memcmp(last, key, key_size) == 0)
        return last;
    struct intern_entry *next = last ? intern_entry_of(last)->newer : NULL;
    if (!next || memcmp(next->record, key, key_size) != 0)
        return intern_find(table, key, key_size);
    __builtin_prefetch(LOAD(next->newer));
    __builtin_prefetch((const void *)((uintptr_t)LOAD(next->newer) + 64));
    return next->record;
}

/* Copies the first `copied_size` bytes of a new record from `start`. */
void *intern_insert(const struct intern_table *table, const void *start, size_t key_size,
                    size_t copied_size, size_t record_size);

/* The record with that key; a copy of `record` if there is none yet. NULL when full. */
ALWAYS_INLINE void *intern_add(const struct intern_table *table, const void *record,
                               size_t key_size, size_t record_size) {
    void *found = intern_find(table, record, key_size);
    return UNLIKELY(!found) ? intern_insert(table, record, key_size, record_size, record_size)
                            : found;
}

/* The same, but a new record is zeros after its key. */
ALWAYS_INLINE void *intern(const struct intern_table *table, const void *key, size_t key_size,
                           size_t record_size) {
    void *found = intern_find(table, key, key_size);
    return UNLIKELY(!found) ? intern_insert(table, key, key_size, key_size, record_size) : found;
}

const char *intern_text(const char *text);

/* Records in the order they were added. */
void *intern_first(const struct intern_table *table);
void *intern_next(const void *record);
#define INTERN_EACH(type, record, table) \
    for (type *record = intern_first(&(table)); record; record = intern_next(record))

/* Tables that have refused a record, linked through state->next_full. */
extern _Atomic(const struct intern_table *) intern_full_tables;
