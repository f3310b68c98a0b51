/* The dynamic loader's own functions, behind the shim's exports of the same names. */
#pragma once

#include "base/common.h"

/* A sanitizer calls some of the shim's exports before it is ready to check anything. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *dlsym_function(void *handle, const char *name);

/* Where the program's lookups would have gone: glibc, or another interposer. Safe before any
 * constructor has run. */
dlsym_function *loader_next_dlsym(void);

/* The shim's own lookups. They wait for any constructor or destructor that is running, and clear a
 * pending dlerror, so they belong in start-up, in the program's own calls to the loader, and on
 * the shim's own threads. */
void *loader_find(void *handle, const char *name);
void *loader_find_version(void *handle, const char *name, const char *version);

/* The next definition of a glibc function that the shim exports, kept in `cache`. */
void *loader_next(_Atomic(void *) *cache, const char *name);
