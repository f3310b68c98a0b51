#include "stack/modules.h"

#include "base/heap.h"
#include "base/lock.h"
#include "support/dynamic.h"
#include "support/output_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

static _Atomic(struct module *) modules[MOST_MODULES];
static PER_PROCESS struct lock adding;

atomic_uint module_count, modules_changes, modules_unloads;
_Atomic(const struct dynamic *) modules_python;
PER_PROCESS atomic_uint modules_closes_under_way;

struct module *module_by_id(unsigned id) {
    return id < MOST_MODULES ? modules[id] : NULL;
}

struct search {
    uintptr_t address;
    struct module found;
    struct dynamic dynamic;
    bool is_python;
    char path[PATH_SIZE];
};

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
    module->is_executable = object->dlpi_name[0] == '\0';
    search->is_python = dynamic_read(object, &search->dynamic) &&
                        dynamic_function(&search->dynamic, "Py_IsInitialized", NULL);
    strncpy(search->path, object->dlpi_name, PATH_SIZE - 1);
    return 1;
}

/* The loader keeps a relative name as given, and the program may have changed directory. */
static void find_mapped_path(uintptr_t address, char path[PATH_SIZE]) {
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    char block[1024], line[PATH_SIZE];
    size_t length = 0;
    ssize_t got;
    bool found = false;
    while (maps >= 0 && !found && (got = read(maps, block, sizeof block)) > 0) {
        for (ssize_t i = 0; i < got && !found; i++) {
            if (block[i] != '\n') {
                line[length] = block[i];
                length += length + 1 < sizeof line;
                continue;
            }
            line[length] = '\0';
            length = 0;
            char *rest;
            found = strtoull(line, &rest, 16) <= address && address < strtoull(rest + 1, &rest, 16);
            const char *name = found ? strchr(rest, '/') : NULL;
            if (name)
                memcpy(path, name, strlen(name) + 1);
        }
    }
    if (maps >= 0)
        close(maps);
}

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* This name survives a rebuild during the run. Under `ld.so ./app` it is the loader instead. */
static const char *own_executable(const struct module *module) {
    return module->is_executable && getauxval(AT_BASE) != 0 ? "/proc/self/exe" : NULL;
}

const char *module_readable_path(const struct module *module) {
    const char *candidates[] = {module->path, own_executable(module)};
    struct stat now;
    for (size_t i = 0; i < LENGTH(candidates); i++)
        if (candidates[i] && stat(candidates[i], &now) == 0 && same_file(&now, &module->file))
            return candidates[i];
    return NULL;
}

static struct module *find_known(uintptr_t address) {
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
        if (module->closed && same_file(&module->file, &found->file) &&
            strcmp(module->path, search->path) == 0)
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

/* Apart from module_at, so that the usual path does not need its stack space. */
APART static struct module *discover(uintptr_t address) {
    struct search search = {.address = address};
    if (!dl_iterate_phdr(describe_if_containing, &search))
        return NULL;
    if (search.path[0] != '/')
        find_mapped_path(search.found.start, search.path);
    const char *executable = own_executable(&search.found);
    stat(executable ? executable : search.path, &search.found.file);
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
    struct module *module = find_known(address);
    module = module ? module : add(&search);
    lock_release(&adding);
    return module;
}

struct module *module_at(uintptr_t address) {
    struct module *module = find_known(address);
    return module ? module : discover(address);
}

static int read_unload_count(struct dl_phdr_info *object, size_t size, void *count) {
    (void)size;
    *(unsigned *)count = (unsigned)object->dlpi_subs;
    return 1;
}

static int is_module(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    const struct module *module = data;
    return object->dlpi_addr == module->base && object_contains(object, module->start);
}

void modules_closing(void) {
    modules_closes_under_way++;
    modules_changes++;
}

void modules_closed(void) {
    unsigned unloads = 0;
    dl_iterate_phdr(read_unload_count, &unloads);
    if (unloads != modules_unloads) {
        for (unsigned id = 1; id <= module_count; id++)
            if (!modules[id]->closed && !dl_iterate_phdr(is_module, modules[id]))
                modules[id]->closed = true;
        modules_unloads = unloads;
    }
    /* A destructor may have forked, which zeroes the count. */
    unsigned under_way = modules_closes_under_way;
    while (under_way &&
           !atomic_compare_exchange_weak(&modules_closes_under_way, &under_way, under_way - 1)) {
    }
}
