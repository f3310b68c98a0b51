/* The live tensors, by address. A training step makes a thousand changes here while the framework
 * fills the caches, so a change touches one line of memory, where uthash touches about seven. */
#pragma once

#include "base/common.h"

struct live_tensor {
    uintptr_t address; /* 0 in an empty slot */
    int64_t bytes;
    struct group *group;
};

/* Zeros will do. */
struct tensor_table {
    struct live_tensor *slots;
    size_t count, mask;
};

/* Makes room for so many more. False when memory has run out. */
bool tensor_table_reserve(struct tensor_table *table, size_t more);

/* The rest need a table that has had room made. A slot is good until the next change. */

/* The slot that holds the address, or else the empty one where it would go. */
struct live_tensor *tensor_table_find(const struct tensor_table *table, uintptr_t address);
void tensor_table_prefetch(const struct tensor_table *table, uintptr_t address);
void tensor_table_fill(struct tensor_table *table, struct live_tensor *slot,
                       struct live_tensor tensor);
void tensor_table_remove(struct tensor_table *table, struct live_tensor *slot);
