/* What a module's file says of it, beyond its name. Neither function calls malloc. */
#pragma once

#include "stack/stack.h"

/* The library whose entry point holds that place, if the library is linked into the program's
 * module statically; else NULL. Reads a module's symbol table once. */
const char *linked_library_at(code_place place);

/* False also if the file cannot be read. */
bool module_lacks_lines(const struct module *module);
