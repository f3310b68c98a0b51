/* Shows the callers that tell rows apart, however many layers of wrappers the rows share. */
#pragma once

#include "report/view/view.h"

/* Where rows of the section have one site, folds the callers that they share, and adds to each the
 * callers that tell it from the others. */
void tell_rows_apart(const struct view *view, struct section *section);
