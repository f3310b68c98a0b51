#include "record/errors.h"

#include "base/intern.h"

INTERN_TABLE(errors, "errors", 1 * MIB);
DETAIL_TABLE(probes, "probes", 512 * KIB);

struct failure *failure_record(struct failure_key key, const char *name, const char *message,
                               int64_t time_ns) {
    const struct intern_table *table = key.is_probe ? &probes : &errors;
    struct failure *failure = intern_find(table, &key, sizeof key);
    if (!failure) {
        struct failure first = {.key = key, .name = name, .time_ns = time_ns};
        first.message = message[0] ? intern_text(message) : NULL;
        failure = intern_add(table, &first, sizeof key, sizeof first);
    }
    if (failure)
        ADD(failure->count, 1);
    return failure;
}

struct failure *errors_first(void) {
    return intern_first(&errors);
}

struct failure *probes_first(void) {
    return intern_first(&probes);
}
