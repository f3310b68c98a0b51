/* The shim's own memory. It comes from mmap, so that tracing leaves the program's heap as it
 * would be, and a crash inside malloc cannot block a report. */
#pragma once

#include "base/common.h"

/* Zeroed memory, or NULL. After the first failure the shim records nothing new. */
void *heap_alloc(size_t size);
void heap_free(void *memory, size_t size);

extern atomic_bool heap_exhausted;

/* Zeroed pages, or NULL. Takes no lock. */
void *pages_alloc(size_t size);
void pages_free(void *pages, size_t size);
