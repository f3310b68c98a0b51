#include "record/errors.h"

INTERN_TABLE(error_table, "errors");
DETAIL_TABLE(probe_table, "probes");
DETAIL_TABLE(diagnoses, "causes of errors");
DETAIL_TABLE(shortages, "holders at an out-of-memory error");

struct failure *failure_at(struct failure_key key, const char *name, const char *message,
                           int64_t time_ns) {
    const struct intern_table *table = key.is_probe ? &probe_table : &error_table;
    struct failure *failure = intern_find(table, &key, sizeof key);
    if (!failure) {
        struct failure first = {.key = key, .name = name, .time_ns = time_ns};
        first.message = message[0] ? intern_text(message) : NULL;
        failure = intern_add(table, &first, sizeof key, sizeof first);
    }
    return failure;
}

struct diagnosis *failure_begin_diagnosis(struct failure *failure, bool with_shortage) {
    struct diagnosis *diagnosis = intern(&diagnoses, &failure, sizeof(void *), sizeof *diagnosis);
    if (!diagnosis)
        return NULL;
    *diagnosis = (struct diagnosis){.failure = failure};
    if (with_shortage)
        diagnosis->shortage = intern(&shortages, &failure, sizeof(void *), sizeof(struct shortage));
    return failure->diagnosis = diagnosis;
}
