/* Pairs the rows of an old and a new report, even if an edit has moved their lines. */
#pragma once

#include "base/text.h"
#include "report/report.h"

struct item {
    const void *row;
    const char *what; /* rows that differ in this are never the same one */
    const struct location *at;
    int64_t bytes, count;              /* no bytes for what is only counted */
    struct item *partner, *next_alike; /* set by changed_pairs() */
};
typedef LIST(struct item) item_list;

/* One of the two is NULL for a row that came or went. */
struct pair {
    const struct item *old, *new;
    const void *latest; /* the new item's row, or else the old one's */
    int64_t more_bytes, more_count;
};
typedef LIST(struct pair) pair_list;

/* The pairs that differ in amount, the largest rise first. */
pair_list changed_pairs(struct arena *arena, item_list old, item_list new, bool lines_may_move);

static inline bool has_risen(const struct pair *pair) {
    return pair->more_bytes ? pair->more_bytes > 0 : pair->more_count > 0;
}
