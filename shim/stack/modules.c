#include "stack/modules.h"

#include "base/hash.h"
#include "base/heap.h"
#include "base/lock.h"
#include "stack/module_file.h"
#include "support/dynamic.h"
#include "support/own_stack.h"

static _Atomic(struct module *) modules[MOST_MODULES];
static PER_PROCESS struct lock adding;

atomic_uint module_count, modules_unloads;
HOT_STATE atomic_uint modules_changes;
HOT_STATE _Atomic(const struct dynamic *) modules_python;
HOT_STATE atomic_bool modules_python_has_gone;
PER_PROCESS atomic_uint modules_closes_under_way;

struct module *module_by_id(unsigned id) {
    return id < MOST_MODULES ? modules[id] : NULL;
}

struct search {
    uintptr_t address;
    struct module found;
    struct dynamic dynamic;
    struct build_id build_id;
    bool is_python;
    char path[PATH_SIZE];
};

static uint64_t identity_of(const struct dl_phdr_info *object) {
    struct build_id id = build_id_of(object);
    return hash_mix(hash_bytes(object->dlpi_name, strlen(object->dlpi_name)),
                    hash_bytes(id.bytes, id.size));
}

static int describe_if_containing(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    if (!object_contains(object, search->address))
        return 0;
    struct module *module = &search->found;
    module->base = object->dlpi_addr;
    module->start = UINTPTR_MAX;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            module->start = start < module->start ? start : module->start;
            module->end = start + segment->p_memsz;
        }
    }
    module->identity = identity_of(object);
    search->build_id = build_id_of(object);
    module->is_executable = object->dlpi_name[0] == '\0';
    search->is_python = dynamic_read(object, &search->dynamic) &&
                        dynamic_function(&search->dynamic, "Py_IsInitialized", NULL);
    strncpy(search->path, object->dlpi_name, PATH_SIZE - 1);
    return 1;
}

struct module *module_if_known(uintptr_t address) {
    for (unsigned id = 1; id <= module_count; id++) {
        struct module *module = modules[id];
        if (address >= module->start && address < module->end && !module->closed)
            return module;
    }
    return NULL;
}

static struct module *add(struct search *search) {
    struct module *found = &search->found, *module = NULL;
    unsigned id = 1;
    for (; id <= module_count; id++) {
        module = modules[id];
        if (module->closed && module->identity == found->identity &&
            same_file(&module->file, &found->file) && strcmp(module->path, search->path) == 0)
            break;
    }
    if (module && id <= module_count && module->base == found->base) {
        module->closed = false;
        return module;
    }
    found->id = (uint16_t)id;
    size_t path_size = strlen(search->path) + 1;
    module = id < MOST_MODULES ? heap_alloc(sizeof *module + path_size) : NULL;
    if (module) {
        found->path = memcpy(module + 1, search->path, path_size);
        modules[id] = memcpy(module, found, sizeof *module);
        module_count = id > module_count ? id : module_count;
    }
    return module;
}

struct discovery {
    uintptr_t address;
    struct module *module;
};

static void discover(void *argument) {
    struct discovery *discovery = argument;
    struct search search = {.address = discovery->address};
    if (!dl_iterate_phdr(describe_if_containing, &search))
        return;
    module_find_file(&search.found, search.path, &search.build_id);
    search.found.provenance = module_provenance(search.path);
    /* A program is the user's wherever it is installed, unless it is the interpreter. */
    if (search.found.is_executable && search.found.provenance.origin != ORIGIN_PYTHON)
        search.found.provenance = (struct provenance){ORIGIN_PROGRAM, ""};

    if (search.is_python) {
        search.found.provenance = (struct provenance){ORIGIN_PYTHON, ""};
        struct dynamic *python = modules_python ? NULL : heap_alloc(sizeof *python);
        if (python)
            modules_python = memcpy(python, &search.dynamic, sizeof *python);
        modules_changes++;
    }

    lock_take(&adding);
    struct module *module = module_if_known(search.address);
    discovery->module = module ? module : add(&search);
    lock_release(&adding);
}

static int contains(struct dl_phdr_info *object, size_t size, void *address) {
    (void)size;
    return object_contains(object, (uintptr_t)address);
}

static int is_module(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    const struct module *module = data;
    return object->dlpi_addr == module->base && object_contains(object, module->start) &&
           identity_of(object) == module->identity;
}

static bool is_still_loaded(struct module *module) {
    if (!module->closed && !dl_iterate_phdr(is_module, module)) {
        module->is_global = false;
        module->closed = true;
    }
    return !module->closed;
}

struct module *module_at(uintptr_t address) {
    /* Another object can have its place before the dlclose returns. */
    bool may_be_stale = modules_closes_under_way;
    struct module *module = module_if_known(address);
    while (module && may_be_stale && !is_still_loaded(module))
        module = module_if_known(address);
    struct discovery discovery = {address, module};
    if (!module && dl_iterate_phdr(contains, (void *)address))
        run_with_room(discover, &discovery);
    return discovery.module;
}

static int read_unload_count(struct dl_phdr_info *object, size_t size, void *count) {
    (void)size;
    *(unsigned *)count = (unsigned)object->dlpi_subs;
    return 1;
}

void modules_closing(void) {
    modules_closes_under_way++;
    modules_changes++;
}

void modules_closed(void) {
    /* A slow thread can put an older count here, so the generation is counted apart. */
    static atomic_uint unloads_seen;
    unsigned unloads = 0;
    dl_iterate_phdr(read_unload_count, &unloads);
    if (unloads != unloads_seen) {
        const struct dynamic *python = modules_python;
        for (unsigned id = 1; id <= module_count; id++)
            if (!is_still_loaded(modules[id]) && python && modules[id]->base == python->base &&
                modules[id]->provenance.origin == ORIGIN_PYTHON)
                modules_python_has_gone = true;
        modules_unloads++;
        unloads_seen = unloads;
    }
    /* A destructor may have forked, which zeroes the count. */
    unsigned under_way = modules_closes_under_way;
    while (under_way &&
           !atomic_compare_exchange_weak(&modules_closes_under_way, &under_way, under_way - 1)) {
    }
}
