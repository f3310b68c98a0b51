/* Finds which CUDA libraries opened by dlopen are in the global scope. Only the loader knows, and a
 * CUDA call must not wait for it, so the shim asks during the program's dlsym and dlclose. */
#include "routes/routes.h"

#include "base/lock.h"
#include "stack/modules.h"
#include "support/dynamic.h"
#include "support/keep_errno.h"
#include "support/loader.h"
#include "support/own_thread.h"

#include <dlfcn.h>
#include <unwind.h>

static _Atomic unsigned long long loads_surveyed;

struct survey {
    size_t position, next_position;
    uintptr_t address;
    const struct function *function;
    const char *version;
};

/* A copy under another name still has the original soname as its symbols' version. */
static bool is_cuda_library(const char *soname) {
    return soname && (starts_with(soname, "libcudart") || library_of_file(soname));
}

static bool choose_witness(const struct dynamic *dynamic, struct survey *survey) {
    for (uint32_t i = 0, count = dynamic_symbol_count(dynamic); i < count; i++) {
        const ElfW(Sym) *symbol = &dynamic->symbols[i];
        const struct function *function = function_named(dynamic->strings + symbol->st_name);
        if (!function || symbol->st_shndx == SHN_UNDEF)
            continue;
        survey->address = dynamic->base + symbol->st_value;
        survey->function = function;
        survey->version = NULL;
        for (size_t slot = 0; slot < API_VERSION_COUNT; slot++)
            if (same_text(api_version(function->api, slot), dynamic_version_of(dynamic, i)))
                survey->version = api_version(function->api, slot);
        return true;
    }
    return false;
}

static int find_next_library(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    struct survey *survey = data;
    struct dynamic dynamic;
    return survey->position++ >= survey->next_position && dynamic_read(object, &dynamic) &&
           (is_cuda_library(dynamic.soname) || dynamic_find_version(&dynamic, is_cuda_library)) &&
           choose_witness(&dynamic, survey);
}

static void note_libraries(void) {
    struct survey survey = {.next_position = objects_from_start()};
    while (dl_iterate_phdr(find_next_library, &survey)) {
        struct module *module = module_at(survey.address);
        if (module) {
            module->witness_version = survey.version;
            module->witness = function_symbol(survey.function);
        }
        survey = (struct survey){.next_position = survey.position};
    }
}

static int read_load_count(struct dl_phdr_info *object, size_t size, void *count) {
    (void)size;
    *(unsigned long long *)count = object->dlpi_adds;
    return 1;
}

static unsigned long long load_count(void) {
    unsigned long long count = 0;
    dl_iterate_phdr(read_load_count, &count);
    return count;
}

/* Every survey asks again, since a library can join the global scope after it was loaded. */
static void ask_loader(struct module *module) {
    const char *witness = module->witness, *version = module->witness_version;
    if (!witness || module->closed || module->is_global)
        return;
    uintptr_t found = (uintptr_t)(version ? loader_find_version(RTLD_NEXT, witness, version)
                                          : loader_find(RTLD_NEXT, witness));
    if (found >= module->start && found < module->end) {
        module->is_global = true;
        modules_changes++;
    }
}

static atomic_bool has_started;

__attribute__((constructor)) static void start_surveys(void) {
    KEEP_ERRNO;
    imports_watch();
    has_started = true;
}

APART static void survey(void) {
    static THREAD_LOCAL bool is_surveying; /* the loader calls malloc, which may call dlsym */
    if (is_surveying || locks_held)
        return;
    is_surveying = true;
    KEEP_ERRNO;
    unsigned long long loads = load_count();
    if (loads != loads_surveyed) {
        note_libraries();
        imports_watch();
    }
    for (unsigned id = 1; id <= module_count; id++)
        ask_loader(module_by_id(id));
    loads_surveyed = loads;
    is_surveying = false;
}

BEFORE_SANITIZERS void scope_survey(void) {
    if (LOAD(has_started))
        survey();
}

static _Unwind_Reason_Code stop_at_loader(struct _Unwind_Context *frame, void *found) {
    const struct module *loader = module_at(_r_debug.r_ldbase);
    uintptr_t address = _Unwind_GetIP(frame);
    *(bool *)found = loader && address >= loader->start && address < loader->end;
    return *(bool *)found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool scope_catch_up(void) {
    static PER_PROCESS struct helper_task task;
    if (load_count() == loads_surveyed || locks_held)
        return false;
    bool is_in_constructor = false; /* then this thread has the loader's lock */
    _Unwind_Backtrace(stop_at_loader, &is_in_constructor);
    if (is_in_constructor)
        survey();
    return is_in_constructor || own_thread_run(&task, survey, SECOND);
}
