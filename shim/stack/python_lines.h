/* CPython's tables from bytecode to lines. Its own function for this needs the thread to be
 * attached in some versions, and a thread that calls CUDA has usually let go of the interpreter. */
#pragma once

#include "base/common.h"

struct line_table {
    const uint8_t *at, *end;
    int first_line;
};

/* The line of the instruction at that byte offset in Python 3.`minor`; -1 if it has none. */
int python_line(struct line_table table, int minor, int offset);
