/* The ways by which calls reach the shim. Shared by the files of this folder. */
#pragma once

#include "table/hooks.h"

/* NULL for a plain row. */
const void *function_decoder(const struct function *function);

/* Fills in everything but the target. */
void hook_describe(struct hook *hook, const struct function *function, enum route route);

/* The hook that traces calls of `target`. NULL, and a blind spot, if none is left. */
struct hook *hook_bind(const struct function *function, enum route route, const void *target);

/* What this caller's call of an export would have reached without the shim, or NULL. */
const void *export_resolve(struct hook *hook, uintptr_t return_address);
