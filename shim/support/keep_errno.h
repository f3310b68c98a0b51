#pragma once

#include <errno.h>

static inline void restore_errno(const int *saved) {
    errno = *saved;
}

/* Gives errno its present value again when the enclosing block ends. */
#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) const int kept_errno = errno
