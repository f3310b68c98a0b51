/* The file of leak:PATTERN and error:PATTERN lines, in LeakSanitizer's form. */
#pragma once

#include "base/text.h"
#include "report/report.h"

struct suppressions {
    LIST(struct suppression_row) rules;
    const char *problem; /* the first, for the report; NULL if all is well */
};
extern struct suppressions suppressions;

/* Reads the file that the options name, and says on standard error what is wrong with it. */
void suppressions_load(void);

/* Anywhere in the text, unless anchored by ^ or $; a * stands for anything. */
bool pattern_matches(const char *pattern, const char *text);
