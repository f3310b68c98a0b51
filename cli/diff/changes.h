/* What differs between two reports. */
#pragma once

#include "diff/pairs.h"
#include "report/view/view.h"

struct figure_change {
    const char *name;
    int64_t old, new; /* either may be UNKNOWN */
    bool old_estimated, new_estimated;
    struct figure (*format)(int64_t);
};

enum { TOTAL_PEAK, TOTAL_GPU_TIME, TOTAL_RUN_TIME, TOTAL_COUNT };

struct changes {
    const struct report *old, *new;
    pair_list faults, errors, leaks, growth;
    pair_list live; /* between two snapshots */
    struct figure_change totals[TOTAL_COUNT];
    LIST(struct figure_change) work; /* the GPU time that changed, the largest change first */
    text_list caveats;
};

struct changes compare_reports(struct arena *arena, const struct report *old,
                               const struct report *new);

/* The verdict, then what came, what went, and the figures. The title is the caller's to set. */
struct view view_of_changes(struct arena *arena, const struct changes *changes,
                            const char *regressions, size_t most_rows);

/* "+12.5%"; "" where it has no meaning. */
const char *relative_change(struct arena *arena, const struct figure_change *change);

/* Whether a process of the report was still running. */
bool has_snapshot(const struct report *report);
