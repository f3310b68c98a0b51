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

/* What becomes of a field when the rows of several processes are one. If a list's rows have neither
 * a key nor a sum, all are kept. */
enum merge_kind {
    /* A flag holds if it does in any row, and integers that differ become unknown. Anything else is
     * the first row's, or the earliest's where rows have a time. */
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

/* NULL if there is none. A row's stack and site go by the name "". */
static inline const struct field *field_named(const struct shape *shape, const char *name) {
    LIST_EACH (field, shape->fields)
        if (same_text(field->name, name))
            return field;
    return NULL;
}
