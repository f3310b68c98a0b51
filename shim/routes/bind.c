#include "table/hooks.h"

#include "arch.h"

struct hook bound_hooks[BOUND_HOOK_COUNT];

/* A forked child keeps the pointers that its parent was given. */
static struct intern_state bindings_state;
static const struct intern_table bindings = {"hooks", 1 * MIB, &bindings_state, false};
static atomic_uint bound_count;

struct binding {
    struct binding_key {
        const struct function *function;
        const void *target;
    } key;
    unsigned index;
};

void *hook_bind(const struct function *function, enum route route, const void *target) {
    struct binding fresh = {.key = {function, target}};
    const struct binding *binding = intern_find(&bindings, &fresh.key, sizeof fresh.key);
    if (!binding && (fresh.index = bound_count++) < BOUND_HOOK_COUNT) {
        struct hook *hook = &bound_hooks[fresh.index];
        hook->row = (uint16_t)(function - functions);
        hook->route = (uint8_t)route;
        hook->target = target;
        hook->short_path = family_is_trivial(function->family);
        binding = intern_add(&bindings, &fresh, sizeof fresh.key, sizeof fresh);
    }
    if (binding)
        return (void *)(arch_bound_stubs + (size_t)binding->index * ARCH_STUB_SIZE);
    blind_spot_add("The shim had no room for more hooks, so some CUDA functions ran unseen.");
    return (void *)target;
}
