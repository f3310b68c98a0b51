/* A hook joins one way into the shim with the real function behind it.
 *
 * A call through a closed hook checks everything: the target, the session, the options. Once
 * nothing is left to check the hook opens, and calls take the short way until it is closed again.
 */
#pragma once

#include "table/table.h"

enum route {
    ROUTE_DRIVER,
    ROUTE_SHARED_RUNTIME,
    ROUTE_STATIC_RUNTIME,
    ROUTE_LIBRARY,
    ROUTE_COUNT,
};

/* Threads that meet an export's hook together all write the same values into it. */
struct hook {
    _Atomic(const void *) target;
    _Atomic(const void *) decoder; /* has the function's own signature; NULL for a plain row */
    _Atomic(const struct function *) function;
    atomic_uint total_offset; /* of the function's total among a thread's, in bytes */
    _Atomic uint8_t state, route;
    atomic_bool is_settled; /* `target` is right for every caller */
    /* The function's words, if an open hook decodes only a failure; or see layout.h. */
    _Atomic uint8_t forwarding;
    /* If it is not settled: the modules for whose calls `target` is right. */
    struct callers {
        atomic_uintptr_t start, size;
    } callers[2];
};
_Static_assert(sizeof(struct hook) == HOOK_SIZE && offsetof(struct hook, target) == HOOK_TARGET &&
                   offsetof(struct hook, total_offset) == HOOK_TOTAL_OFFSET &&
                   offsetof(struct hook, state) == HOOK_STATE &&
                   offsetof(struct hook, forwarding) == HOOK_FORWARDING &&
                   offsetof(struct hook, callers) == HOOK_CALLERS,
               "the stubs read these");

static inline bool hook_is_always_decoded(const struct hook *hook) {
    return LOAD(hook->forwarding) >= DECODED_AS_LAUNCH;
}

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

/* An unused bound hook, or NULL. */
struct hook *hook_take(void);

void hooks_close(void);
/* After a library was unloaded. */
void hooks_forget_exports(void);
