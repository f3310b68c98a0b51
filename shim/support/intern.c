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

static void add_to_index(struct intern_index *index, struct intern_entry *entry) {
    size_t at = entry->hash;
    while (index->slots[at & index->mask])
        at++;
    index->slots[at & index->mask] = entry;
}

/* False when memory has run out. */
static bool make_room_in_index(struct intern_state *state) {
    struct intern_index *index = state->index;
    if (index && 4 * state->count <= index->mask)
        return true;
    size_t length = index ? 2 * (index->mask + 1) : 8;
    if (!(index = heap_alloc(sizeof *index + length * sizeof *index->slots)))
        return false;
    index->mask = length - 1;
    for (struct intern_entry *entry = state->oldest; entry; entry = entry->newer)
        add_to_index(index, entry);
    state->index = index;
    return true;
}

static void publish(struct intern_state *state, struct intern_entry *entry) {
    add_to_index(state->index, entry);
    *(state->newest ? &state->newest->newer : &state->oldest) = entry;
    state->newest = entry;
    state->count++;
}

COLD void *intern_insert(const struct intern_table *table, const void *start, size_t key_size,
                         size_t copied_size, size_t record_size) {
    struct intern_state *state = table->state;
    uint32_t hash = (uint32_t)hash_bytes(start, key_size);
    size_t size = sizeof(struct intern_entry) + record_size;
    if (!has_room(table, size))
        return intern_find(table, start, key_size);

    lock_take(&adding);
    void *record = intern_find(table, start, key_size);
    struct intern_entry *entry = !record && make_room_in_index(state) ? heap_alloc(size) : NULL;
    if (entry) {
        entry->hash = hash;
        entry->key_size = (uint32_t)key_size;
        record = memcpy(entry->record, start, copied_size);
        ADD(state->bytes, size);
        publish(state, entry);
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
    struct intern_entry *newer = intern_entry_of(record)->newer;
    return newer ? newer->record : NULL;
}
