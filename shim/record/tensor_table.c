#include "record/tensor_table.h"

#include "base/hash.h"

static size_t home_of(const struct tensor_table *table, uintptr_t address) {
    return hash_mix(0, address) & table->mask;
}

struct live_tensor *tensor_table_find(const struct tensor_table *table, uintptr_t address) {
    size_t at = home_of(table, address);
    while (table->slots[at].address != address && table->slots[at].address)
        at = (at + 1) & table->mask;
    return &table->slots[at];
}

void tensor_table_fill(struct tensor_table *table, struct live_tensor *slot,
                       struct live_tensor tensor) {
    table->count += !slot->address;
    *slot = tensor;
}

/* Later entries move up, so that no search ends early at the gap. */
void tensor_table_remove(struct tensor_table *table, struct live_tensor *slot) {
    size_t gap = (size_t)(slot - table->slots), mask = table->mask;
    for (size_t at = (gap + 1) & mask; table->slots[at].address; at = (at + 1) & mask) {
        if (((at - home_of(table, table->slots[at].address)) & mask) >= ((at - gap) & mask)) {
            table->slots[gap] = table->slots[at];
            gap = at;
        }
    }
    table->slots[gap].address = 0;
    table->count--;
}

COLD static void grow(struct tensor_table *table) {
    enum { FEWEST_SLOTS = 1024 };
    size_t slot_count = table->slots ? 2 * (table->mask + 1) : FEWEST_SLOTS;
    struct tensor_table larger = {heap_alloc(slot_count * sizeof *table->slots), table->count,
                                  slot_count - 1};
    if (!larger.slots)
        return;
    for (size_t i = 0; table->slots && i <= table->mask; i++)
        if (table->slots[i].address)
            *tensor_table_find(&larger, table->slots[i].address) = table->slots[i];
    heap_free(table->slots, (table->mask + 1) * sizeof *table->slots);
    *table = larger;
}

bool tensor_table_has_room(const struct tensor_table *table) {
    return 2 * table->count < table->mask;
}

bool tensor_table_make_room(struct tensor_table *table) {
    if (UNLIKELY(!tensor_table_has_room(table)))
        grow(table);
    return table->slots;
}
