/* A hook joins one way into the shim with the real function behind it. */
#pragma once

#include "record/session.h"
#include "table/table.h"

struct hook {
    _Atomic(const void *) target; /* NULL while an export has no single target */
    atomic_bool short_path;
    _Atomic uint8_t route;
    _Atomic uint16_t row;
};
_Static_assert(sizeof(struct hook) == HOOK_SIZE, "entry.S steps through hooks");
_Static_assert(offsetof(struct hook, short_path) == HOOK_SHORT_PATH_OFFSET, "entry.S reads it");

/* Behind the exported symbols: one for each row and version. */
extern struct hook export_hooks[];
/* Behind the pointers that lookups return, and the jumps in a static runtime. */
extern struct hook bound_hooks[BOUND_HOOK_COUNT];

static inline bool hook_is_bound(const struct hook *hook) {
    return (uintptr_t)hook - (uintptr_t)bound_hooks < sizeof bound_hooks;
}

static inline enum route api_route(enum api api) {
    if (api == API_DRIVER)
        return ROUTE_DRIVER;
    return api == API_RUNTIME ? ROUTE_SHARED_RUNTIME : ROUTE_LIBRARY;
}

/* A function that behaves as `target` does, and is traced; `target` itself if none is left. */
void *hook_bind(const struct function *function, enum route route, const void *target);

/* What this caller's call of an export would have reached without the shim, or NULL. */
const void *export_resolve(struct hook *hook, uintptr_t return_address);

/* After a library was unloaded. */
void exports_forget_targets(void);

/* At start-up: puts jumps on the entry points of every static runtime that has symbols. */
void static_runtimes_patch(void);
