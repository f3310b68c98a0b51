/* Access to a report's rows through the table of their fields. */
#pragma once

#include "report/schema.h"

typedef LIST(const struct field) field_list;

static inline field_list fields_of(const struct shape *shape) {
    return (field_list){shape->fields, shape->field_count, shape->field_count};
}

static inline void *value_of(const void *row, const struct field *field) {
    return (char *)row + field->offset;
}

static inline void *row_at(const any_list *rows, const struct shape *shape, size_t index) {
    return (char *)rows->items + index * shape->size;
}

/* NULL if there is none. A row's stack and site go by the name "". */
static inline const struct field *field_named(const struct shape *shape, const char *name) {
    LIST_EACH (field, fields_of(shape))
        if (same_text(field->name, name))
            return field;
    return NULL;
}

/* A row's list of indices into the report's processes. */
static inline bool is_process_list(const struct field *field) {
    return field->type == FIELD_INTEGERS && same_text(field->name, "processes");
}
