/* One self-contained page. It has no script, so it also works where a CI server forbids them. */
#pragma once

#include "base/text.h"
#include "report/report.h"

enum { PAGE_ROWS = 100 };

void report_write_html(struct text *out, const struct report *report, size_t most_rows);
