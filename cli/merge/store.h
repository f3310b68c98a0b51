/* Lasting copies of rows whose file is about to be dropped. Each text and stack is kept once. */
#pragma once

#include "base/text.h"
#include "report/schema.h"

struct store {
    struct arena *arena;
    struct arena_map texts, locations;
    struct text key;
};

const char *store_text(struct store *store, const char *text);
const struct location *store_location(struct store *store, const struct location *at);

/* Makes the row's field, or all its fields, point into the store. */
void store_field(struct store *store, const struct field *field, void *row);
void store_row(struct store *store, const struct shape *shape, void *row);
