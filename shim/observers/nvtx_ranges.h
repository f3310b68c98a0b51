/* Each outermost call's NVTX range. */
#pragma once

#include "gpu/nvtx.h"
#include "record/call.h"

/* A kernel's interned name, demangled and cut to a label's length. */
const char *kernel_label(const char *name);

/* Details for the range's text and the timeline. They do nothing unless either is wanted. */
void range_set_bytes(struct call *call, int64_t bytes, const char *direction);
void range_set_kernel(struct call *call, const char *name);

/* A runtime call whose details only the driver call inside it shows opens its range there. */
void range_open(struct call *call);
void range_close(struct call *call);

void range_mark_error(const struct call *call, int status);
