/* After the command: merging its processes' reports, and putting the result where it was asked. */
#pragma once

#include "report/report.h"
#include "run/settings.h"

struct results {
    const struct report *report; /* NULL if no process left one */
    size_t failures;             /* files that could not be read or written */
};

/* `html` is a path, or NULL. */
struct results publish_results(struct arena *arena, const char *folder,
                               const struct options *wanted, const char *html);
