#include "support/intern.h"

#include "base/lock.h"

static PER_PROCESS struct lock adding;
PER_PROCESS _Atomic(const struct intern_table *) intern_full_tables;

INTERN_TABLE(texts, "names");

static atomic_bool caps_are_raised;

void intern_raise_caps(void) {
    STORE(caps_are_raised, true);
}

size_t intern_cap(const struct intern_table *table) {
    return (!table->only_details && LOAD(caps_are_raised) ? 256 : 8) * MIB;
}

static bool has_room(const struct intern_table *table, size_t size) {
    struct intern_state *state = table->state;
    if (LOAD(state->bytes) + size <= intern_cap(table))
        return true;
    if (ADD(state->refused, 1) == 0) {
        state->next_full = intern_full_tables;
        while (!atomic_compare_exchange_weak(&intern_full_tables, &state->next_full, table)) {
        }
    }
    return false;
}

static void publish(const struct intern_table *table, struct intern_entry *entry) {
    struct intern_state *state = table->state;
    _Atomic(struct intern_entry *) *bucket = &state->buckets[entry->hash & (INTERN_BUCKETS - 1)];
    entry->same_bucket = *bucket;
    *bucket = entry;
    *(state->newest ? &state->newest->newer : &state->oldest) = entry;
    state->newest = entry;
}

COLD void *intern_insert(const struct intern_table *table, const void *start, size_t key_size,
                         size_t copied_size, size_t record_size) {
    struct intern_state *state = table->state;
    uint32_t hash = (uint32_t)hash_bytes(start, key_size);
    size_t size = sizeof(struct intern_entry) + record_size;
    if (!has_room(table, size))
        return intern_find(table, start, key_size);

    lock_take(&adding);
    if (!state->buckets)
        state->buckets = heap_alloc(INTERN_BUCKETS * sizeof *state->buckets);
    void *record = intern_find(table, start, key_size);
    struct intern_entry *entry = !record && state->buckets ? heap_alloc(size) : NULL;
    if (entry) {
        entry->hash = hash;
        entry->key_size = (uint32_t)key_size;
        record = memcpy(entry->record, start, copied_size);
        ADD(state->bytes, size);
        publish(table, entry);
    }
    lock_release(&adding);
    return record;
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
