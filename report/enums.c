#include "report/enums.h"

#include "base/arena.h"
#include "base/lock.h"

#define VALUE(constant, name) [constant] = name
#define ENUM(tag, none, ...)                                \
    static const char *const tag##_table[] = {__VA_ARGS__}; \
    const struct enum_names tag##_names = {tag##_table, LENGTH(tag##_table)};
#include "report/enums.def"

/* Foreign names are kept for good, so that one has the same value in every report that is read. */
static struct {
    struct lock lock; /* several threads read reports at once */
    struct arena arena;
    LIST(const char *) names;
} foreign;

const char *enum_name(const struct enum_names *set, unsigned value) {
    if (!is_foreign(value))
        return set->names[value];
    lock_take(&foreign.lock);
    const char *name = foreign.names.items[value - FIRST_FOREIGN_VALUE];
    lock_release(&foreign.lock);
    return name;
}

unsigned enum_named(const struct enum_names *set, const char *name) {
    for (unsigned value = 1; value < set->count; value++)
        if (same_text(name, set->names[value]))
            return value;
    return 0;
}

unsigned enum_read(const struct enum_names *set, const char *name) {
    unsigned value = enum_named(set, name);
    if (value || !name)
        return value;
    lock_take(&foreign.lock);
    const char **kept = LIST_AT(&foreign.arena, foreign.names, name, strlen(name));
    *kept = *kept ? *kept : arena_text(&foreign.arena, name);
    value = FIRST_FOREIGN_VALUE + (unsigned)(kept - foreign.names.items);
    lock_release(&foreign.lock);
    return value;
}
