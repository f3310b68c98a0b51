/* The routes through exported symbols: finds the function that the loader would have chosen. */
#include "routes/routes.h"

#include "gpu/driver.h"
#include "stack/modules.h"
#include "support/dynamic.h"
#include "support/intern.h"
#include "support/loader.h"

#include <dlfcn.h>
#include <errno.h>

/* For a library that was loaded privately, or twice, the answer depends on who calls. */
DETAIL_TABLE(private_targets, "call sites of private libraries", 1 * MIB);

struct private_target {
    struct caller_key {
        const struct hook *hook;
        uintptr_t return_address;
    } key;
    _Atomic(const void *) target;
    atomic_uint generation;
};

struct search {
    const char *symbol, *version; /* any version will do for NULL */
    uintptr_t caller;
    const void *global;

    struct dynamic of_caller;
    bool global_precedes_caller;
    size_t copies;
    const void *first_copy, *linked_copy;
};

static int read_caller(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    search->global_precedes_caller |= object_contains(object, (uintptr_t)search->global);
    if (!object_contains(object, search->caller))
        return 0;
    dynamic_read(object, &search->of_caller);
    return 1;
}

static int count_copy(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    struct dynamic dynamic;
    if (object_contains(object, (uintptr_t)export_hooks) || !dynamic_read(object, &dynamic) ||
        (search->version && !dynamic.defined_versions))
        return 0;
    const void *copy = dynamic_function(&dynamic, search->symbol, search->version);
    if (copy && search->copies++ == 0)
        search->first_copy = copy;
    if (copy && !search->linked_copy &&
        (object_contains(object, search->caller) ||
         dynamic_needs(&search->of_caller, dynamic.soname)))
        search->linked_copy = copy;
    return 0;
}

/* Another interposer exports the name without a version, and dlvsym would skip it. */
static const void *next_global(const char *symbol, enum api api, const char *version) {
    const void *any = loader_find(RTLD_NEXT, symbol);
    for (size_t i = 0; any && i < API_VERSION_COUNT && api_version(api, i); i++)
        if (any == loader_find_version(RTLD_NEXT, symbol, api_version(api, i)))
            return loader_find_version(RTLD_NEXT, symbol, version);
    return any;
}

static const void *settle(struct hook *hook, const void *target) {
    hook->target = target;
    hook->is_settled = target != NULL;
    return target;
}

/* Lets the stubs send that module's later calls to `target`, if the hook has room for it. */
static void admit_caller(struct hook *hook, uintptr_t caller, const void *target) {
    const struct module *module = module_at(caller);
    struct callers *first = &hook->callers[0], *place = first->size ? first + 1 : first;
    uintptr_t unused = 0;
    if (!module || first->start == module->start || (place != first && hook->target != target) ||
        !atomic_compare_exchange_strong(&place->start, &unused, module->start))
        return;
    hook->target = target;
    place->size = module->end - module->start;
}

static const void *resolve_library(struct hook *hook, const char *version, uintptr_t caller) {
    const struct function *function = LOAD(hook->function);
    struct caller_key key = {hook, caller};
    unsigned generation = modules_generation();
    struct private_target *known = intern_find(&private_targets, &key, sizeof key);
    if (known && generation && known->generation == generation)
        return known->target;

    struct search search = {
        .symbol = function_symbol(function), .version = version, .caller = caller};
    search.global = next_global(search.symbol, function->api, version);
    dl_iterate_phdr(read_caller, &search);
    dl_iterate_phdr(count_copy, &search);
    if (search.global && search.copies <= 1)
        return settle(hook, search.global);

    const void *target = search.linked_copy ? search.linked_copy : search.first_copy;
    if (search.global && (search.global_precedes_caller || !search.linked_copy))
        target = search.global;
    known = target ? intern(&private_targets, &key, sizeof key, sizeof *known) : NULL;
    if (known) {
        known->target = target;
        known->generation = generation;
    }
    if (target && generation)
        admit_caller(hook, caller, target);
    return target;
}

const void *export_resolve(struct hook *hook, uintptr_t return_address) {
    size_t index = (size_t)(hook - export_hooks);
    const struct function *function = &functions[index / API_VERSION_COUNT];
    if (!hook->function)
        hook_describe(hook, function, api_route(function->api));
    if (function->api != API_DRIVER)
        return resolve_library(hook, api_version(function->api, index % API_VERSION_COUNT),
                               return_address);
    const void *in_driver = driver_export(function_symbol(function));
    const void *global = loader_find(RTLD_NEXT, function_symbol(function));
    return settle(hook, global ? global : in_driver);
}

EXPORTED int dlclose(void *handle) {
    static _Atomic(void *) next_dlclose;
    __typeof__(dlclose) *next = loader_next(&next_dlclose, "dlclose");
    unsigned unloads = modules_unloads;
    modules_closing();
    int result = next(handle);
    int saved_errno = errno;
    modules_closed();
    if (unloads != modules_unloads)
        hooks_forget_exports();
    errno = saved_errno;
    return result;
}
