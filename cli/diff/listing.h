#pragma once

#include "diff/changes.h"
#include "report/view/view.h"

/* The verdict, then what came, what went, and the figures. The title is the caller's to set. */
struct view view_of_changes(struct arena *arena, const struct changes *changes,
                            const char *regressions, size_t most_rows);
