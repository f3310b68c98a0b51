/* The file that a module was loaded from, which may have been replaced since. */
#pragma once

#include "base/paths.h"
#include "stack/modules.h"

#include <link.h>

/* The linker's hash of a build, as it is in memory. */
struct build_id {
    size_t size; /* 0 if there is none */
    off_t file_offset;
    uint8_t bytes[64];
};
struct build_id build_id_of(const struct dl_phdr_info *object);

/* Sets the module's `file`, and makes the loader's name for it absolute. */
void module_find_file(struct module *module, char path[PATH_SIZE], const struct build_id *id);

/* A path that opens the module's own bytes, or NULL if they were deleted or replaced. */
const char *module_readable_path(const struct module *module);

bool same_file(const struct stat *a, const struct stat *b);
