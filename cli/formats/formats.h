/* The forms of a report that only the command writes. */
#pragma once

#include "base/text.h"
#include "report/report.h"

enum { PAGE_ROWS = 100 };

/* One self-contained page. It has no script, so it also works where a CI server forbids them. */
void report_write_html(struct text *out, const struct report *report, size_t most_rows);

/* Who held each device's memory at its peak. */
void write_folded_peak(struct text *out, const struct report *report);
/* The memory that the program leaked; in a snapshot, what it holds now. */
void write_folded_leaks(struct text *out, const struct report *report);
/* The tensors that were live at their peak. */
void write_folded_tensors(struct text *out, const struct report *report);
