/* The kinds of object that a program can leak: a row each in kinds.def. */
#pragma once

#include "base/common.h"

enum kind {
#define KIND(id, ...) KIND_##id,
#include "report/kinds.def"
#undef KIND
    KIND_COUNT
};

enum kind_trait {
    IS_MEMORY = 1 << 0,           /* its bytes are this process's; other kinds are only counted */
    ON_DEVICE = 1 << 1,           /* they count towards a device's peak */
    LOCKS_PAGES = 1 << 2,         /* host memory that cannot be paged out */
    FREED_BY_POINTER = 1 << 3,    /* one call allocates it, and one gives it back at once */
    STREAM_ORDERED = 1 << 4,      /* a plain free is right for it too */
    NAMES_DEVICE_MEMORY = 1 << 5, /* device addresses, though not this process's memory */
    COUNTS_REFERENCES = 1 << 6,   /* acquiring it again needs one more release */
    HIDDEN_IN_HANDLE = 1 << 7,    /* not listed when it is part of a leaked library handle */
    DRIVER_BACKED = 1 << 8,       /* its bytes are an estimate of what the driver took for it */
    LEFT_TO_CONTEXT = 1 << 9,     /* ending its context is a usual way to release it */
    INSIDE_POOL = 1 << 10,        /* part of a block that is counted already, and never a leak */
};

struct kind_facts {
    const char *name, *noun;
    enum kind space;
    unsigned traits;
    const char *freed_by_driver, *freed_by_runtime; /* NULL if not freed by its address */
};
extern const struct kind_facts kinds[KIND_COUNT];

/* NULL for a name that only a later release knows. */
const struct kind_facts *kind_named(const char *name);

/* Whether it has any of those traits. */
static inline bool kind_is(enum kind kind, unsigned traits) {
    return kinds[kind].traits & traits;
}
