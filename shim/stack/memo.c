#include "stack/memo.h"

#include "base/heap.h"
#include "support/keep_errno.h"

enum { FEWEST_BITS = 11, MOST_BITS = 19, BITS_MASK = 63, MOST_PROBES = 16, COPIES_SIZE = 4 << 20 };

struct entry {
    atomic_uint_least64_t check; /* the key XOR the value: a reader that races sees a miss */
    atomic_uint_least64_t value; /* 0 in an unused entry */
};

/* The entries' address, plus how many bits of a key choose among them. An outgrown table stays
 * mapped, since another thread may still be reading it. */
static PER_PROCESS atomic_uintptr_t table;

static size_t entry_count(uintptr_t bits) {
    return ((size_t)1 << bits) + MOST_PROBES;
}

static struct entry *entries_of(uintptr_t of) {
    return (struct entry *)(of & ~(uintptr_t)BITS_MASK);
}

static struct entry *first_probe(uintptr_t in, uint64_t key) {
    return entries_of(in) + (key >> (64 - (in & BITS_MASK)));
}

uint64_t memo_find(uint64_t key) {
    uintptr_t in = table;
    if (UNLIKELY(!in))
        return 0;
    for (struct entry *entry = first_probe(in, key), *end = entry + MOST_PROBES; entry < end;
         entry++) {
        uint64_t value = entry->value;
        if (LIKELY((LOAD(entry->check) ^ value) == key) || !value)
            return value;
    }
    return 0;
}

/* Returns false if there is no room near the key's place. */
static bool put(uintptr_t in, uint64_t key, uint64_t value, bool may_evict) {
    struct entry *first = first_probe(in, key), *entry = first, *end = first + MOST_PROBES;
    while (entry < end && LOAD(entry->value) && (LOAD(entry->check) ^ LOAD(entry->value)) != key)
        entry++;
    if (entry == end && !may_evict)
        return false;
    entry = entry == end ? first + key % MOST_PROBES : entry;
    STORE(entry->check, key ^ value);
    entry->value = value;
    return true;
}

static void *map_pages(size_t size) {
    KEEP_ERRNO;
    void *pages = pages_alloc(size);
    return pages;
}

/* Returns the table to use from now on, which is `old` if it cannot grow. */
static uintptr_t grow(uintptr_t old) {
    uintptr_t bits = old ? (old & BITS_MASK) + 2 : FEWEST_BITS;
    size_t size = entry_count(bits) * sizeof(struct entry);
    void *pages = bits <= MOST_BITS ? map_pages(size) : NULL;
    if (!pages)
        return old;
    uintptr_t grown = (uintptr_t)pages + bits;
    for (size_t i = 0; old && i < entry_count(old & BITS_MASK); i++) {
        uint64_t value = entries_of(old)[i].value;
        if (value)
            put(grown, LOAD(entries_of(old)[i].check) ^ value, value, true);
    }
    if (atomic_compare_exchange_strong(&table, &old, grown))
        return grown;
    pages_free(pages, size);
    return old;
}

COLD void memo_keep(uint64_t key, uint64_t value) {
    uintptr_t in = table;
    if (!(in && put(in, key, value, false)) && (in = grow(in)))
        put(in, key, value, true);
}

const void *memo_copy(const void *data, size_t size) {
    static PER_PROCESS _Atomic(char *) copies;
    static PER_PROCESS atomic_size_t used;
    char *none = NULL, *fresh = copies ? NULL : map_pages(COPIES_SIZE);
    if (fresh && !atomic_compare_exchange_strong(&copies, &none, fresh))
        pages_free(fresh, COPIES_SIZE);
    size_t start = ADD(used, copies ? (size + 7) & ~(size_t)7 : COPIES_SIZE);
    return copies && start + size <= COPIES_SIZE ? memcpy(copies + start, data, size) : NULL;
}
