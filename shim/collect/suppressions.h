/* This process's suppressions. */
#pragma once

#include "report/suppressions.h"

struct suppressions {
    suppression_list rules;
    const char *problem; /* the file's first problem, or NULL */
};
extern struct suppressions suppressions;

/* Reads the file that the options name, and says on standard error what is wrong with it. */
void suppressions_load(void);
