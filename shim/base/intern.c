#include "base/intern.h"

#include "base/hash.h"

#include <pthread.h>

enum { BYTES_PER_BUCKET = 256 };

struct intern_entry {
    struct intern_entry *same_bucket;
    _Atomic(struct intern_entry *) newer;
    uint32_t hash, key_size;
    uint64_t record[];
};

static PER_PROCESS pthread_mutex_t adding;
static PER_PROCESS _Atomic(const struct intern_table *) full_tables;

INTERN_TABLE(texts, "names", 4 * MIB);

static size_t bucket_count(const struct intern_table *table) {
    return table->most_bytes / BYTES_PER_BUCKET;
}

static void *find(const struct intern_table *table, const void *key, size_t key_size,
                  uint32_t hash) {
    _Atomic(struct intern_entry *) *buckets = table->state->buckets;
    if (!buckets)
        return NULL;
    struct intern_entry *entry = buckets[hash & (bucket_count(table) - 1)];
    for (; entry; entry = entry->same_bucket)
        if (entry->hash == hash && entry->key_size == key_size &&
            memcmp(entry->record, key, key_size) == 0)
            return entry->record;
    return NULL;
}

void *intern_find(const struct intern_table *table, const void *key, size_t key_size) {
    return find(table, key, key_size, (uint32_t)hash_bytes(key, key_size));
}

static bool has_room(const struct intern_table *table, size_t size) {
    struct intern_state *state = table->state;
    if (LOAD(state->bytes) + size <= table->most_bytes)
        return true;
    if (ADD(state->refused, 1) == 0) {
        state->next_full = full_tables;
        while (!atomic_compare_exchange_weak(&full_tables, &state->next_full, table)) {
        }
    }
    return false;
}

static void publish(const struct intern_table *table, struct intern_entry *entry) {
    struct intern_state *state = table->state;
    _Atomic(struct intern_entry *) *bucket =
        &state->buckets[entry->hash & (bucket_count(table) - 1)];
    entry->same_bucket = *bucket;
    *bucket = entry;
    *(state->newest ? &state->newest->newer : &state->oldest) = entry;
    state->newest = entry;
}

static void *find_or_add(const struct intern_table *table, const void *start, size_t key_size,
                         size_t copied_size, size_t record_size) {
    struct intern_state *state = table->state;
    uint32_t hash = (uint32_t)hash_bytes(start, key_size);
    size_t size = sizeof(struct intern_entry) + record_size;
    void *record = find(table, start, key_size, hash);
    if (record || !has_room(table, size))
        return record;

    pthread_mutex_lock(&adding);
    if (!state->buckets)
        state->buckets = heap_alloc(bucket_count(table) * sizeof *state->buckets);
    record = find(table, start, key_size, hash);
    struct intern_entry *entry = !record && state->buckets ? heap_alloc(size) : NULL;
    if (entry) {
        entry->hash = hash;
        entry->key_size = (uint32_t)key_size;
        record = memcpy(entry->record, start, copied_size);
        ADD(state->bytes, size);
        publish(table, entry);
    }
    pthread_mutex_unlock(&adding);
    return record;
}

void *intern_add(const struct intern_table *table, const void *record, size_t key_size,
                 size_t record_size) {
    return find_or_add(table, record, key_size, record_size, record_size);
}

void *intern(const struct intern_table *table, const void *key, size_t key_size,
             size_t record_size) {
    return find_or_add(table, key, key_size, key_size, record_size);
}

const char *intern_text(const char *text) {
    size_t size = strlen(text) + 1;
    return intern(&texts, text, size, size);
}

void *intern_first(const struct intern_table *table) {
    struct intern_entry *entry = table->state->oldest;
    return entry ? entry->record : NULL;
}

void *intern_next(const void *record) {
    const struct intern_entry *entry =
        (const void *)((const char *)record - offsetof(struct intern_entry, record));
    struct intern_entry *newer = entry->newer;
    return newer ? newer->record : NULL;
}

const struct intern_table *intern_full_tables(void) {
    return full_tables;
}
