/* Estimates what the driver takes for itself in a call, from the device's free memory before and
 * after. That costs some 15 us, so it is only for rare calls. */
#pragma once

#include "gpu/contexts.h"

struct gauge {
    struct context *context; /* NULL if there was no reading */
    int64_t unexplained_bytes, local_bytes;
};

struct taken {
    int64_t bytes;       /* negative if memory came back */
    int64_t local_bytes; /* for kernels' local memory; not part of `bytes` */
};

/* `context` may be NULL. */
struct gauge gauge_start(struct context *context);
/* What the driver took since gauge_start(), apart from other threads' known allocations. */
struct taken gauge_read(struct gauge gauge);

/* Whether this is the first time that a handle is so used in a context. Either use may load its
 * code, and only a launch reserves its local memory. */
enum use { USE_LOAD, USE_LAUNCH };
bool gauge_is_first_use(const struct context *context, const void *handle, enum use use);

/* What is reserved for local memory, beyond what every context has. */
int64_t context_local_bytes(struct context *context);
