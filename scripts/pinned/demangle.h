/* What the shim uses of libiberty's demangler, for an archive that comes without a header. */
#pragma once

#include <stddef.h>

enum { DMGL_PARAMS = 1 << 0, DMGL_NO_RECURSE_LIMIT = 1 << 18 };

int cplus_demangle_v3_callback(const char *name, int options,
                               void (*add)(const char *piece, size_t length, void *data),
                               void *data);
