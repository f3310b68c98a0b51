/* Draws a view for a terminal or a log. */
#pragma once

#include "report/view/view.h"

void view_write_text(struct text *out, const struct view *view, bool colour);
/* `most_rows` is for each section. */
void report_write_text(struct text *out, const struct report *report, size_t most_rows,
                       bool colour);
/* The first fault or error alone, as it happens. */
void report_write_failure(struct text *out, const struct report *report, size_t most_rows);
/* The faults, errors and leaks alone. */
void report_write_problems(struct text *out, const struct report *report, size_t most_rows);
