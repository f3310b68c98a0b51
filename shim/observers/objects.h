/* Keeps the ledger: every object that the program has acquired and not released. */
#pragma once

#include "gpu/contexts.h"
#include "record/call.h"
#include "record/library_handles.h"

struct objects_state {
    struct library_handle *making_handle; /* in the outermost call */
};

struct source objects_source(const struct call *call, enum kind kind, int device);

/* Returns the object's group, if it was recorded and has one of its own. */
struct group *objects_add(struct objects_state *own, const struct call *call,
                          const struct object *object);

/* Call before the real free, since another thread can be given the address at once. */
bool objects_take(const struct call *call, enum kind space, uintptr_t address, struct block *taken);
void objects_put_back(const struct call *call, enum kind space, const struct block *taken);
/* Removes the object without remembering who freed it. It cannot be put back. */
void objects_forget(const struct call *call, enum kind space, uintptr_t address);

void objects_begin_handle(struct objects_state *own, const struct call *call);
void objects_finish_handle(struct objects_state *own, const struct call *call, uintptr_t value);

/* Notes what the device is, and who made its first context. */
void objects_note_context(const struct call *call, const struct context *context);
