/* Physical memory lives until its last handle is released and its last mapping is gone. */
#pragma once

#include "record/ledger.h"

/* `allocation->address` is the handle. Importing a known handle adds a reference. */
void virtual_create(const struct allocation *allocation);
void virtual_retain(uint64_t handle, uintptr_t mapped_address);
void virtual_map(uintptr_t address, size_t size, uint64_t handle, const struct stack *stack);
/* Whether any of the range is mapped, and where that was done. */
bool virtual_find_mapping(uintptr_t address, size_t size, const struct stack **stack);

/* References that a call gives up. They are set aside before the real call, because handles
 * and addresses can be reused at once, and then either dropped or put back. */
struct reference;
struct reference *virtual_begin_release(uint64_t handle);
struct reference *virtual_begin_unmap(uintptr_t address, size_t size);
void virtual_finish(struct reference *references, bool succeeded, int64_t time_ns);
