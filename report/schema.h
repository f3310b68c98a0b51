/* The JSON name and type of each field of the report, and how it merges. Writing, reading and
 * merging all follow it. */
#pragma once

#include "report/report.h"

enum field_type {
    FIELD_TEXT,
    FIELD_ENUM, /* one of `names`, or a foreign value */
    FIELD_INTEGER,
    FIELD_FLAG,
    FIELD_OBJECT,    /* a pointer to one `shape` */
    FIELD_FLATTENED, /* a `shape` in place, whose fields join the enclosing object */
    FIELD_OBJECTS,   /* a LIST of `shape` */
    FIELD_TEXTS,
    FIELD_INTEGERS,
};

/* How a field is combined when rows of several processes merge. A list whose rows have neither a
 * key nor a sum keeps every row. */
enum merge_kind {
    /* A flag is set if any row sets it, and integers that differ become unknown. Other fields take
     * the first row's value, or the earliest row's if rows have a time. */
    MERGE_PLAINLY,
    MERGE_KEY, /* rows are one if all their keys are equal; of a list, only the stacks count */
    MERGE_SUM,
    MERGE_LARGEST,
    MERGE_EARLIEST,  /* the row's time */
    MERGE_RATE,      /* of a struct work_row: weighted by GPU time */
    MERGE_PROCESSES, /* indices into the report's processes: their union */
    MERGE_APART,     /* a list that the merge has code of its own for */
};

struct field {
    const char *name;
    enum field_type type;
    enum merge_kind merging;
    bool only_if_set; /* left out while empty */
    size_t offset, size;
    const struct shape *shape;
    const struct enum_names *names;
};

typedef LIST(const struct field) field_list;

struct shape {
    size_t size;
    field_list fields;
};

extern const struct shape report_shape;

static inline void *value_of(const void *row, const struct field *field) {
    return (char *)row + field->offset;
}

static inline void *row_at(const any_list *rows, const struct shape *shape, size_t index) {
    return (char *)rows->items + index * shape->size;
}

/* NULL if the shape has no such field. A row's location is the field named "". */
static inline const struct field *field_named(const struct shape *shape, const char *name) {
    LIST_EACH (field, shape->fields)
        if (same_text(field->name, name))
            return field;
    return NULL;
}
