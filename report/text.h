/* Draws a view for a terminal or a log. */
#pragma once

#include "report/view/view.h"

struct text_style {
    size_t most_rows; /* in each section */
    bool colour;
};

void view_write_text(struct text *out, const struct view *view, bool colour);
void report_write_text(struct text *out, const struct report *report, struct text_style style);
/* The first fault or error alone, as it happens. */
void report_write_failure(struct text *out, const struct report *report, struct text_style style);
