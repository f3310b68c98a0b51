/* The JSON name and type of each field of the report. Writing and reading both follow it. */
#pragma once

#include "report/report.h"

enum field_type {
    FIELD_TEXT,
    FIELD_INTEGER,
    FIELD_FLAG,
    FIELD_OBJECT,    /* a pointer to one `shape` */
    FIELD_FLATTENED, /* a `shape` in place, whose fields join the enclosing object */
    FIELD_OBJECTS,   /* a LIST of `shape` */
    FIELD_TEXTS,
    FIELD_INTEGERS,
};

struct field {
    const char *name;
    enum field_type type;
    bool only_if_set; /* left out while empty */
    size_t offset;
    const struct shape *shape;
};

struct shape {
    size_t size, field_count;
    const struct field *fields;
};

extern const struct shape report_shape;
