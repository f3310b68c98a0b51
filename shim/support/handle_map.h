/* A table that only grows, used as a map from a handle to a pointer. */
#pragma once

#include "support/intern.h"

struct handle_entry {
    const void *handle;
    _Atomic(const void *) value;
};

/* Replaces any earlier value, since libraries reuse handles. False if the table is full. */
static inline bool handle_map_set(const struct intern_table *map, const void *handle,
                                  const void *value) {
    struct handle_entry *entry = intern(map, &handle, sizeof handle, sizeof *entry);
    if (entry)
        entry->value = value;
    return entry != NULL;
}

static inline void *handle_map_get(const struct intern_table *map, const void *handle) {
    const struct handle_entry *entry = intern_find(map, &handle, sizeof handle);
    return entry ? (void *)entry->value : NULL;
}
