/* Keys that say when two rows are the same one. A key is bytes in a text. */
#pragma once

#include "base/text.h"
#include "report/report.h"

void key_add_text(struct text *key, const char *text);
void key_add_integer(struct text *key, int64_t integer);

/* This key is equal in every process of one build, wherever it was loaded or unpacked. */
void key_add_location(struct text *key, const struct location *at);

/* This key survives a rebuild or another checkout. It holds functions and file names, of the user's
 * frames alone if there are any. */
void key_add_functions(struct text *key, const struct location *at);

static inline uintptr_t *map_at_key(struct arena *arena, struct arena_map *map,
                                    const struct text *key) {
    return arena_map_at(arena, map, key->data, key->length);
}
