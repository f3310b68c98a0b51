/* What the decoders of memory, streams and events share. */
#pragma once

#include "gpu/contexts.h"
#include "hooks/call.h"

struct holding {
    enum space space;
    enum kind kind;
    uintptr_t address;
    size_t bytes;
};

/* After a successful call: something that lives in the current context, and ends with it. */
void hold_in_context(struct call *call, struct holding holding);
/* Something that survives a reset. */
void hold_on_device(struct call *call, struct holding holding, int device);
struct allocation allocation_of(struct call *call, struct holding holding, int device);

/* Forwards a call that frees something. */
int release(struct call *call, enum space space, uintptr_t address);

/* The program has done its part, even if CUDA could no longer do its own. */
bool release_counts(const struct call *call, int status);
