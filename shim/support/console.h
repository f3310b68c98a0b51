/* The standard error that the process started with. A program may close descriptor 2, or
 * reuse it for its own data, which the shim must never write into. */
#pragma once

#include "base/files.h"

/* At start-up: notes which file standard error is. */
void console_identify(void);
/* At CUDA's first use: keeps a private descriptor for it. */
void console_hold(void);
/* In a forked child, so that a pipe's reader still sees its end. */
void console_release(void);

/* False if the stream is gone. */
bool console_write(const char *data, size_t length);
/* One line, prefixed "cudatrace: ", with control characters escaped. */
PRINTF_LIKE(1) void console_warn(const char *format, ...);
