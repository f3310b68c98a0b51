/* The route into a statically linked runtime: a jump on each entry point in .symtab. */
#include "routes/routes.h"

#include "arch.h"
#include "base/arena.h"
#include "record/call.h"
#include "stack/elf_file.h"
#include "stack/modules.h"
#include "support/dynamic.h"
#include "support/keep_errno.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#ifndef MAP_FIXED_NOREPLACE /* before glibc 2.28 */
#define MAP_FIXED_NOREPLACE 0x100000
#endif

struct entry_point {
    const struct function *function;
    uint8_t *code;
    size_t size;
};
typedef LIST(struct entry_point) entry_list;

static bool is_in_code(const struct dl_phdr_info *object, const elf_symbol *symbol) {
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X) &&
            symbol->st_value >= segment->p_vaddr &&
            symbol->st_value + symbol->st_size <= segment->p_vaddr + segment->p_filesz)
            return true;
    return false;
}

/* The path may have been given to another file since the object was loaded. */
static bool is_file_of(const struct dl_phdr_info *object, const struct elf *elf) {
    size_t size = object->dlpi_phnum * sizeof *object->dlpi_phdr;
    const char *segments = elf->header ? elf_part(elf->file, elf->header->e_phoff, size) : NULL;
    return segments && memcmp(segments, object->dlpi_phdr, size) == 0;
}

static entry_list find_entry_points(struct arena *arena, const struct dl_phdr_info *object,
                                    struct elf elf) {
    entry_list entries = {0};
    if (!is_file_of(object, &elf))
        return entries;
    struct elf_symbols symbols = elf_symbols_of(&elf);
    for (size_t i = 0; i < symbols.count; i++) {
        const elf_symbol *symbol = &symbols.items[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
            continue;
        const char *name = elf_string(&elf, symbols.names, symbol->st_name);
        const struct function *function = starts_with(name, "cuda") ? function_named(name) : NULL;
        if (function && function->api == API_RUNTIME && is_in_code(object, symbol))
            *LIST_ADD(arena, entries) = (struct entry_point){
                function, (uint8_t *)(object->dlpi_addr + symbol->st_value), symbol->st_size};
    }
    return entries;
}

/* Maps the detours below the object, since an executable's heap grows above it. */
static struct arch_detour *map_detours(uintptr_t object_start, uintptr_t code_end, size_t size) {
    const uintptr_t step = 64 * KIB;
    for (uintptr_t at = (object_start - size) & -step;
         at < object_start && at >= step && code_end - at < ARCH_JUMP_REACH; at -= step) {
        void *pages = mmap((void *)at, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (pages == (void *)at)
            return pages;
        if (pages != MAP_FAILED) /* an old kernel takes the address as a hint */
            munmap(pages, size);
    }
    return NULL;
}

static void patch(const struct dl_phdr_info *object, const entry_list *entries) {
    uintptr_t low = UINTPTR_MAX, high = 0;
    LIST_EACH (entry, *entries) {
        low = MIN(low, (uintptr_t)entry->code);
        high = MAX(high, (uintptr_t)entry->code + entry->size);
    }
    low &= -(uintptr_t)ARCH_PAGE_SIZE;
    struct module *module = module_at(low);
    size_t size = entries->count * sizeof(struct arch_detour);
    struct arch_detour *detours = module ? map_detours(module->start, high, size) : NULL;
    if (!detours)
        return;

    for (size_t i = 0; i < entries->count; i++) {
        struct entry_point *entry = &entries->items[i];
        size_t moved = arch_movable_prologue(entry->code, entry->size);
        struct hook *hook =
            moved ? hook_bind(entry->function, ROUTE_STATIC_RUNTIME, detours[i].original) : NULL;
        if (!moved)
            blind_spot_add(
                "unknown-prologue",
                "%s in %s starts in a way that cudatrace does not know, and was left "
                "alone: only the driver calls inside it are seen. Link with -cudart shared.",
                function_symbol(entry->function), base_name(module->path));
        if (hook)
            arch_write_detour(&detours[i], entry->code, moved, hook,
                              function_is_trivial(entry->function) ? arch_enter_getter
                                                                   : arch_enter_call);
        else
            entry->code = NULL;
    }
    /* The pages stay executable meanwhile: other code shares them. */
    if (mprotect(detours, size, PROT_READ | PROT_EXEC) != 0 ||
        mprotect((void *)low, high - low, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return;
    for (size_t i = 0; i < entries->count; i++)
        if (entries->items[i].code)
            arch_divert(entries->items[i].code, &detours[i]);
    mprotect((void *)low, high - low, arch_code_protection(object));
    module->runtime_watched = true;
}

static const char *path_of(const struct dl_phdr_info *object) {
    if (object->dlpi_name[0])
        return object->dlpi_name;
    return getauxval(AT_BASE) ? "/proc/self/exe" : program_invocation_name;
}

static void patch_object(struct arena *arena, const struct dl_phdr_info *object) {
    int descriptor = open(path_of(object), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    struct bytes file = {.size = (size_t)lseek(descriptor, 0, SEEK_END)};
    file.start = mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file.start == MAP_FAILED)
        return;
    entry_list entries = find_entry_points(arena, object, elf_of(file));
    munmap((void *)file.start, file.size);
    if (entries.count > 0)
        patch(object, &entries);
}

struct candidates {
    struct dl_phdr_info objects[64];
    size_t count;
};

/* A runtime finds the driver with dlopen, which rules out most objects without opening them.
 * A sanitizer that is linked statically defines that function. */
static int add_if_candidate(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    struct candidates *candidates = data;
    struct dynamic dynamic;
    if (dynamic_read(object, &dynamic) &&
        (dynamic_imports(&dynamic, "dlopen") || dynamic_function(&dynamic, "dlopen", NULL)) &&
        !object_contains(object, (uintptr_t)bound_hooks) &&
        module_provenance(object->dlpi_name).origin == ORIGIN_PROGRAM)
        candidates->objects[candidates->count++] = *object;
    return candidates->count == LENGTH(candidates->objects);
}

static void patch_all(struct arena *arena, void *unused) {
    (void)unused;
    struct candidates candidates;
    candidates.count = 0;
    dl_iterate_phdr(add_if_candidate, &candidates);
    for (size_t i = 0; i < candidates.count; i++)
        patch_object(arena, &candidates.objects[i]);
}

__attribute__((constructor)) static void patch_static_runtimes(void) {
    /* An earlier constructor's thread could be running the very instructions to be replaced. */
    THREAD_EACH (thread)
        if (thread != this_thread() && thread->in_use)
            return;
    KEEP_ERRNO;
    with_arena(patch_all, NULL);
}
