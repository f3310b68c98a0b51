#include "merge/store.h"

#include "merge/identity.h"

const char *store_text(struct store *store, const char *text) {
    if (!text)
        return NULL;
    uintptr_t *known = arena_map_at(store->arena, &store->texts, text, strlen(text));
    if (!*known)
        *known = (uintptr_t)arena_text(store->arena, text);
    return (const char *)*known;
}

const struct location *store_location(struct store *store, const struct location *at) {
    const struct shape *leak = field_named(&report_shape, "leaks")->shape;
    store->key.length = 0;
    key_add_location(&store->key, at);
    uintptr_t *known = map_at_key(store->arena, &store->locations, &store->key);
    if (!*known) {
        struct location *copy = arena_copy(store->arena, at, sizeof *at);
        store_row(store, field_named(leak, "")->shape, copy);
        *known = (uintptr_t)copy;
    }
    return (const struct location *)*known;
}

static void store_list(struct store *store, const struct field *field, any_list *list) {
    size_t item_size = field->shape ? field->shape->size : sizeof(int64_t);
    list->items =
        list->count ? arena_copy(store->arena, list->items, list->count * item_size) : NULL;
    list->capacity = list->count;
    for (size_t i = 0; i < list->count; i++) {
        if (field->shape)
            store_row(store, field->shape, row_at(list, field->shape, i));
        else if (field->type == FIELD_TEXTS)
            ((const char **)list->items)[i] = store_text(store, ((const char **)list->items)[i]);
    }
}

void store_field(struct store *store, const struct field *field, void *row) {
    void *value = value_of(row, field);
    switch (field->type) {
    case FIELD_ENUM:
    case FIELD_INTEGER:
    case FIELD_FLAG:
        break;
    case FIELD_TEXT:
        *(const char **)value = store_text(store, *(const char **)value);
        break;
    case FIELD_FLATTENED:
        *(struct location *)value = *store_location(store, value);
        break;
    case FIELD_OBJECT:
        if (*(void **)value) {
            *(void **)value = arena_copy(store->arena, *(void **)value, field->shape->size);
            store_row(store, field->shape, *(void **)value);
        }
        break;
    default:
        store_list(store, field, value);
    }
}

void store_row(struct store *store, const struct shape *shape, void *row) {
    LIST_EACH (field, shape->fields)
        store_field(store, field, row);
}
