/* The routes through exported symbols: finds the function that the loader would have chosen.
 * It reads the objects' own tables: the loader may be busy with a destructor that waits for us. */
#include "routes/routes.h"

#include "base/clock.h"
#include "base/lock.h"
#include "gpu/driver.h"
#include "support/dynamic.h"
#include "support/intern.h"
#include "support/loader.h"
#include "support/object_list.h"

#include <dlfcn.h>
#include <errno.h>

/* For a library that was loaded privately, or twice, the answer depends on who calls. */
DETAIL_TABLE(private_targets, "call sites of private libraries");

struct private_target {
    struct caller_key {
        const struct hook *hook;
        uintptr_t return_address;
    } key;
    _Atomic(const void *) target;
    atomic_uint modules_changes;
};

static atomic_bool may_lose_targets;
static PER_PROCESS struct lock admitting; /* for changing a hook's callers */

struct search {
    const char *symbol, *version; /* any version will do for NULL */
    uintptr_t caller;

    size_t position, from_start, copies;
    bool passed_shim, passed_caller, global_precedes_caller;
    struct dynamic of_caller;
    const void *permanent; /* the first copy in an object that was loaded with the program */
    const void *global, *first_copy, *linked_copy;
    const void *former; /* the hook's target so far */
    bool former_is_loaded;
};

static int read_caller(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    return object_contains(object, search->caller) && dynamic_read(object, &search->of_caller);
}

static int consider(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    struct dynamic dynamic;
    bool is_caller = object_contains(object, search->caller);
    bool is_next = search->passed_shim, is_permanent = search->position++ < search->from_start;
    search->passed_caller |= is_caller;
    search->passed_shim |= object_contains(object, (uintptr_t)export_hooks);
    if (!is_next || !dynamic_read(object, &dynamic))
        return 0;
    const void *copy = dynamic_function(&dynamic, search->symbol, search->version);
    if (is_permanent) { /* another interposer exports the name without a version */
        search->permanent = copy ? copy : dynamic_function(&dynamic, search->symbol, "");
        return search->permanent != NULL;
    }
    if (!copy)
        return 0;
    if (search->copies++ == 0)
        search->first_copy = copy;
    search->former_is_loaded |= copy == search->former;
    if (!search->linked_copy && (is_caller || dynamic_needs(&search->of_caller, dynamic.soname)))
        search->linked_copy = copy;
    const struct module *module = module_if_known((uintptr_t)copy);
    if (!search->global && module && module->is_global) {
        search->global = copy;
        search->global_precedes_caller = !search->passed_caller;
    }
    return 0;
}

static struct search search_by_name(const char *symbol, const char *version, uintptr_t caller,
                                    const void *former) {
    struct search search = {symbol, version, caller, .from_start = objects_from_start(),
                            .former = former};
    dl_iterate_phdr(read_caller, &search);
    dl_iterate_phdr(consider, &search);
    return search;
}

static const void *settle(struct hook *hook, const void *target) {
    hook->target = target;
    hook->is_settled = target != NULL;
    return target;
}

/* Lets the stubs send that module's later calls to `target`, if the hook has room for it. A target
 * stays for as long as it is loaded: a stub checks the caller first, and reads the target later. */
static void admit_caller(struct hook *hook, const struct search *search, const void *target) {
    const struct module *module = module_at(search->caller);
    if (!module || !lock_within(&admitting, MILLISECOND))
        return;
    struct callers *first = &hook->callers[0], *place = first->size ? first + 1 : first;
    if (!first->size && hook->target == search->former && !search->former_is_loaded)
        hook->target = target;
    if (hook->target == target && !place->size && first->start != module->start) {
        place->start = module->start;
        place->size = module->end - module->start;
    }
    lock_release(&admitting);
}

static void forget_targets(void) {
    bool is_locked = lock_within(&admitting, SECOND);
    hooks_forget_exports();
    if (is_locked)
        lock_release(&admitting);
}

static const void *choose_copy(const struct search *search) {
    if (search->global && (search->global_precedes_caller || !search->linked_copy))
        return search->global;
    return search->linked_copy ? search->linked_copy : search->first_copy;
}

const void *export_find(const char *symbol, uintptr_t return_address) {
    struct search search = search_by_name(symbol, NULL, return_address, NULL);
    return search.permanent ? search.permanent : choose_copy(&search);
}

const void *export_resolve(struct hook *hook, uintptr_t return_address) {
    const struct function *function = &functions[(hook - export_hooks) / API_VERSION_COUNT];
    if (!hook->function)
        hook_describe(hook, function, api_route(function->api));
    struct caller_key key = {hook, return_address};
    unsigned changes = modules_changes + 1; /* a new record has 0 */
    bool is_steady = modules_generation() != 0;
    struct private_target *known = intern_find(&private_targets, &key, sizeof key);
    if (known && is_steady && known->modules_changes == changes)
        return known->target;

    const char *symbol = function_symbol(function);
    const char *version =
        api_version(function->api, (size_t)(hook - export_hooks) % API_VERSION_COUNT);
    struct search search = search_by_name(symbol, version, return_address, hook->target);
    if (search.permanent)
        return settle(hook, search.permanent);
    const void *in_driver = function->api == API_DRIVER ? driver_export(symbol) : NULL;
    if (in_driver)
        return settle(hook, in_driver);
    /* With several copies, the choice depends on the global scope, so bring that up to date. */
    if (search.copies > 1 && scope_catch_up())
        search = search_by_name(symbol, version, return_address, hook->target);
    const void *target = choose_copy(&search);
    if (!target || !is_steady)
        return target;
    may_lose_targets = true;
    if (search.global && search.copies == 1)
        return settle(hook, target);
    known = intern(&private_targets, &key, sizeof key, sizeof *known);
    if (known) {
        known->target = target;
        known->modules_changes = changes;
    }
    admit_caller(hook, &search, target);
    return target;
}

/* The hooks forget their targets before dlclose as well as after it: as soon as a library is gone,
 * another thread can load it somewhere else and call it. */
EXPORTED int dlclose(void *handle) {
    static _Atomic(void *) next_dlclose;
    __typeof__(dlclose) *next = loader_next(&next_dlclose, "dlclose");
    int saved_errno = errno;
    driver_keep();
    scope_survey(); /* now, since a destructor may wait for a thread that calls CUDA */
    unsigned unloads = modules_unloads;
    modules_closing();
    if (may_lose_targets)
        forget_targets();
    object_list_will_shrink();
    errno = saved_errno;
    int result = next(handle);
    saved_errno = errno;
    object_list_has_shrunk();
    modules_closed();
    if (may_lose_targets && unloads != modules_unloads)
        forget_targets();
    errno = saved_errno;
    return result;
}
