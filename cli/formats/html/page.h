/* One self-contained page. It has no script, so it also works where a CI server forbids them. */
#pragma once

#include "report/text/writer.h"

enum { PAGE_ROWS = 100 };

void report_write_html(struct text *out, const struct report *report, size_t most_rows);
