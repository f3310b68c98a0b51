/* The linker sends the shim's calls of dl_iterate_phdr to object_list.c.
 *
 * That function takes a lock of the loader's, though not the one under which constructors and
 * destructors run. glibc does not reset it in a forked child. So the shim never leaves it held for
 * a child, nor waits for it in a child that may have inherited it held. */
#pragma once

#include "base/common.h"

/* Set in a signal handler, since the lock's holder may be waiting for the interrupted code. Walks
 * then take no lock, and see nothing while the list is changing. */
extern THREAD_LOCAL bool object_list_never_waits;

/* Bracket a dlclose, which may take that lock. */
void object_list_will_shrink(void);
void object_list_has_shrunk(void);
