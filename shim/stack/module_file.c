#include "stack/module_file.h"

#include "support/dynamic.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

struct build_id build_id_of(const struct dl_phdr_info *object) {
    struct build_id id = {0};
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t notes = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_NOTE || !object_contains(object, notes))
            continue;
        size_t alignment = segment->p_align == 8 ? 8 : 4;
        for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_filesz;) {
            const ElfW(Nhdr) *note = (const void *)(notes + at);
            size_t value = roundup(at + sizeof *note + note->n_namesz, alignment);
            at = roundup(value + note->n_descsz, alignment);
            if (at <= segment->p_filesz && note->n_type == NT_GNU_BUILD_ID &&
                note->n_namesz == sizeof ELF_NOTE_GNU &&
                memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
                id.size = MIN(note->n_descsz, sizeof id.bytes);
                id.file_offset = (off_t)(segment->p_offset + value);
                memcpy(id.bytes, (const void *)(notes + value), id.size);
            }
        }
    }
    return id;
}

/* The kernel follows a renamed file, and adds " (deleted)" to the name of one that is gone. */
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

bool same_file(const struct stat *a, const struct stat *b) {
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

static bool is_build(const char *path, const struct build_id *id, struct stat *file) {
    uint8_t bytes[sizeof id->bytes];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) /* the program may have used up its descriptors for now */
        return errno == EMFILE && stat(path, file) == 0;
    bool matches = fstat(descriptor, file) == 0 &&
                   pread(descriptor, bytes, id->size, id->file_offset) == (ssize_t)id->size &&
                   memcmp(bytes, id->bytes, id->size) == 0;
    close(descriptor);
    return matches;
}

/* Slower than a build ID, in a process with thousands of mappings. */
static bool is_mapped(const char *path, uintptr_t address, struct stat *file) {
    char mapped_path[PATH_SIZE] = "";
    struct stat mapped;
    if (stat(path, file) != 0)
        return false;
    find_mapped_path(address, mapped_path);
    return !mapped_path[0] || (stat(mapped_path, &mapped) == 0 && same_file(file, &mapped));
}

void module_find_file(struct module *module, char path[PATH_SIZE], const struct build_id *id) {
    /* The loader keeps a relative name as given, and the program may have changed directory. */
    if (path[0] != '/')
        find_mapped_path(module->start, path);
    const char *executable = own_executable(module);
    bool is_own = executable ? stat(executable, &module->file) == 0
                  : id->size ? is_build(path, id, &module->file)
                             : is_mapped(path, module->start, &module->file);
    if (!is_own)
        module->file = (struct stat){0};
}
