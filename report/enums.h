/* The report's enums, from enums.def. Each has a function for its names, such as verdict_name().
 *
 * A report from a later release may hold a name that this build lacks. Such a name gets a foreign
 * value, which equals no constant and is written back as the same name. */
#pragma once

#include "base/common.h"

struct enum_names {
    const char *const *names; /* by value; the first is NULL */
    unsigned count;
};

/* NULL for the value 0, which is null in JSON. */
const char *enum_name(const struct enum_names *set, unsigned value);
/* 0 if this build lacks the name. */
unsigned enum_named(const struct enum_names *set, const char *name);
/* Gives a foreign value instead. This is for the command, which ends if memory runs out. */
unsigned enum_read(const struct enum_names *set, const char *name);

enum { FIRST_FOREIGN_VALUE = 256 };

static inline bool is_foreign(unsigned value) {
    return value >= FIRST_FOREIGN_VALUE;
}

#define VALUE(constant, name) constant
#define ENUM(tag, ...)                                     \
    enum tag { __VA_ARGS__ };                              \
    extern const struct enum_names tag##_names;            \
    static inline const char *tag##_name(enum tag value) { \
        return enum_name(&tag##_names, value);             \
    }
#include "report/enums.def"
#undef ENUM
#undef VALUE
