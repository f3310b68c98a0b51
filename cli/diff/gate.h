/* Which changes fail a comparison. */
#pragma once

#include "diff/changes.h"

enum quantity { QUANTITY_BYTES, QUANTITY_TIME, QUANTITY_COUNT };

/* How far a figure may rise. */
struct allowance {
    const char *spelling; /* as given; NULL if it was not */
    bool is_percentage;
    double amount;
};

/* Reads "10%", "64MiB", "1.5s" or "3". Returns what was expected instead, or NULL. */
const char *allowance_read(struct allowance *allowance, const char *text, enum quantity quantity);

/* Unless given, leaks may not rise at all, and the totals may rise freely. */
struct allowances {
    struct allowance leak, handles, totals[TOTAL_COUNT];
};

/* "1 new error, peak +12.5% (allowed: 5%)"; NULL if nothing is worse than allowed. */
const char *regressions_in(struct arena *arena, const struct changes *changes,
                           const struct allowances *allowances);
