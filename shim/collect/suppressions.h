/* The file of leak:PATTERN and error:PATTERN lines, in LeakSanitizer's form. */
#pragma once

#include "base/text.h"

struct suppression {
    const char *type, *pattern;
};

struct suppressions {
    LIST(struct suppression) rules;
    const char *problem; /* the first, for the report; NULL if all is well */
};
extern struct suppressions suppressions;

/* Reads the file that the options name, and says on standard error what is wrong with it. */
void suppressions_load(void);

/* Each bad line adds one line to `complaints`, whose arena holds the rules. */
void suppressions_parse(struct suppressions *parsed, const char *name, const char *bytes,
                        size_t length, struct text *complaints);

/* Anywhere in the text, unless anchored by ^ or $; a * stands for anything. */
bool pattern_matches(const char *pattern, const char *text);
