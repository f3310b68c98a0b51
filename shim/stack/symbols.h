/* Names, files and lines for code places. Calls no malloc and takes no lock, so it works in a
 * signal handler; only one thread may use it at a time. */
#pragma once

#include "base/arena.h"
#include "stack/stack.h"

struct symbol {
    const char *function; /* as the linker or the debug data spells it; may be NULL */
    const char *file;     /* NULL without debug data */
    int line;
};

/* At least one symbol: the inlined calls first, then the function that holds them. */
typedef LIST(struct symbol) symbol_list;
symbol_list symbols_at(struct arena *arena, code_place place);

/* A C++ name as source code spells it. Other names stay as they are. */
const char *demangle(struct arena *arena, const char *name);
