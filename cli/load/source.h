#pragma once

#include "base/text.h"

/* Reads what should be a JSON object from a file, or from standard input for "-", and drops any
 * byte order mark. Returns what is wrong, or NULL. */
const char *read_source(const char *path, struct text *source);
