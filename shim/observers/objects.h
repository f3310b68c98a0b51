/* What the decoders of memory, streams and events share. */
#pragma once

#include "gpu/contexts.h"
#include "record/call.h"

struct holding {
    enum space space;
    enum kind kind;
    uintptr_t address;
    size_t bytes;
};

/* Forwards a call that asks for memory. */
int forward_request(struct call *call, struct request request);

/* After a successful call: something that lives in the current context, and ends with it. */
void hold_in_context(struct call *call, struct holding holding);
/* Something that survives a reset. Returns its group, if it was recorded. */
struct group *hold_on_device(struct call *call, struct holding holding, int device);
struct allocation allocation_of(struct call *call, struct holding holding, int device);

/* Forwards a call that frees something. */
int release(struct call *call, enum space space, uintptr_t address);

/* The program has done its part, even if CUDA could no longer do its own. */
bool release_counts(const struct call *call, int status);
