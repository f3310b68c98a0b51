/* A cache from a 64-bit fingerprint to a word that was costly to work out: a native stack, a shape,
 * a Python line. It grows with the program, and forgets only at its largest size.
 * Nothing here takes a lock, so a signal handler may use it. Each function keeps errno. */
#pragma once

#include "base/common.h"

/* 0 if the key is not known. Keys must be well mixed. */
uint64_t memo_find(uint64_t key);
void memo_keep(uint64_t key, uint64_t value);

/* A copy that is never freed, for a value to point to. After one NULL, all are NULL. */
const void *memo_copy(const void *data, size_t size);
