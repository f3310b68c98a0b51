/* What a library allocates while it makes a handle is the program's to free, by destroying the
 * handle. Whatever outlives the handle turns out to be the library's own cache. */
#pragma once

#include "record/ledger.h"

struct library_handle;

/* NULL when memory has run out. */
struct library_handle *library_handle_begin(void);
/* Notes an object as made for the handle. Returns the number for its block, or 0. */
COLD uint32_t library_handle_adopt(struct library_handle *handle, enum kind space,
                                   uintptr_t address);
/* `value` is 0 if the handle could not be made. */
void library_handle_finish(struct library_handle *handle, uintptr_t value, int64_t time_ns);

/* Take a handle before the real destroy, since its value can be reused at once. Close it after. */
struct library_handle *library_handle_take(uintptr_t value);
void library_handle_close(struct library_handle *handle, int64_t time_ns);

/* Marks all that belongs to the handle as kept on purpose. False if it is no handle. */
bool library_handle_keep(uintptr_t value, int64_t time_ns);
