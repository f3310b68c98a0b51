#pragma once

#include "base/text.h"
#include "report/report.h"

void report_write_json(struct text *out, const struct report *report);

/* A quoted JSON string. Bytes that are not UTF-8 become U+FFFD. */
void json_add_string(struct text *out, const char *string);
