/* Each outermost call's NVTX range. */
#pragma once

#include "gpu/nvtx.h"
#include "hooks/call.h"

/* Details for the range's text. They do nothing unless a tool listens. */
void range_set_bytes(struct call *call, int64_t bytes, const char *direction);
void range_set_kernel(struct call *call, const char *name);

/* A runtime call whose details only the driver call inside it shows opens its range there. */
void range_open(struct call *call);
void range_close(struct call *call);

void range_mark_error(const struct call *call, int status);
