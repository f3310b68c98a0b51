/* Tensors come and go too often to be entered in the ledger one by one, each time with cold caches.
 * They are noted in their order, and entered together before anyone reads. */
#pragma once

#include "record/ledger.h"

/* `stack` may be NULL. Replaces any tensor at that address. */
void tensor_log_made(const struct tensor *tensor, const struct stack *stack, enum standing standing,
                     int64_t time_ns);
void tensor_log_freed(uintptr_t address, int64_t time_ns);

/* For the ledger, which holds its lock. */
bool tensor_log_is_empty(void);
void tensor_log_settle(void);
