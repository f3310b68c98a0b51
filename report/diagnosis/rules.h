/* What a rule of the diagnosis is written with. A rule reads the report, and adds items. */
#pragma once

#include "report/report.h"

/* The order of the items. */
enum concern {
    CONCERN_ENDING, /* it ended or stopped the job */
    CONCERN_RESULTS,
    CONCERN_MEMORY,
    CONCERN_TIME,
};

struct item {
    enum concern concern;
    int64_t weight; /* orders the items of one concern: bytes, or nanoseconds that can be saved */
    struct diagnosis_row row;
};

struct diagnosis {
    struct arena *arena;
    const struct report *report;
    LIST(struct item) items; /* of the rules that have run */
};

/* Returns the stored row, which is valid until the next item is added. */
struct diagnosis_row *add_item(struct diagnosis *diagnosis, struct item item);
void add_related(struct diagnosis *diagnosis, struct diagnosis_row *row, enum related_role role,
                 const struct location *at);
/* Another launch that may be the guilty one. */
void add_suspect_to(struct diagnosis *diagnosis, struct diagnosis_row *row, const char *kernel,
                    const struct location *at);

/* A launch that succeeded, but was given a freed block. */
static inline bool is_bad_argument(const struct error_row *error) {
    return error->code == 0 && error->kernel;
}

/* An earlier rule's item with that cause, or NULL. A consequence of it is not a second item. */
const struct item *item_with_cause(const struct diagnosis *diagnosis, const char *cause);

/* Whether both have a site, and it is the same line. */
bool on_same_line(const struct location *a, const struct location *b);

static inline bool is_free_on_line(const struct related_row *related, const struct location *at) {
    return related->role == RELATED_FREED && on_same_line(&related->at, at);
}

/* Whether the line is the item's own, or a related one. */
bool item_has_line(const struct diagnosis_row *item, const struct location *at);

/* Items with equal keys are one. `known` belongs to the caller. Returns the stored row. */
struct diagnosis_row *add_shared_item(struct diagnosis *diagnosis, struct arena_map *known,
                                      const char *key, struct item item, integer_list processes);

#define RULE(diagnose) void diagnose(struct diagnosis *diagnosis);
#include "report/diagnosis/rules.def"
#undef RULE
