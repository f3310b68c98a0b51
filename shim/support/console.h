/* The standard error that the process started with. A program may close descriptor 2, or reuse it
 * for its own data, which the shim must never write into. The shim keeps no descriptor for it: a
 * reader must see its end when the program closes it. */
#pragma once

#include "base/files.h"

/* At start-up: notes which file standard error is. */
void console_identify(void);

/* False if the stream is gone, or nobody reads it. */
bool console_write(const char *data, size_t length);
/* One line, prefixed "cudatrace: ", with control characters escaped. */
PRINTF_LIKE(1) void console_warn(const char *format, ...);
