#include "table/hooks.h"

_Alignas(64) struct hook export_hooks[FUNCTION_COUNT * API_VERSION_COUNT];
_Alignas(64) struct hook bound_hooks[BOUND_HOOK_COUNT];

static atomic_uint taken;

struct hook *hook_take(void) {
    unsigned index = taken++;
    return index < BOUND_HOOK_COUNT ? &bound_hooks[index] : NULL;
}

/* Reads first: most of these pages were never written. */
static void close_all(struct hook *hooks, size_t count) {
    for (struct hook *hook = hooks; hook < hooks + count; hook++)
        if (hook->state != HOOK_CLOSED)
            hook->state = HOOK_CLOSED;
}

void hooks_close(void) {
    size_t bound_count = taken;
    close_all(export_hooks, LENGTH(export_hooks));
    close_all(bound_hooks, bound_count < BOUND_HOOK_COUNT ? bound_count : BOUND_HOOK_COUNT);
}

void hooks_forget_exports(void) {
    for (struct hook *hook = export_hooks; hook < export_hooks + LENGTH(export_hooks); hook++) {
        if (!hook->function)
            continue;
        hook->is_settled = false;
        for (size_t i = 0; i < LENGTH(hook->callers); i++)
            hook->callers[i].start = hook->callers[i].size = 0;
        hook->state = HOOK_CLOSED;
    }
}
