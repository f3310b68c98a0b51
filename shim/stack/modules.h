/* The executable and shared objects that stacks have passed through. A module is remembered
 * after it is closed, so that its frames still get a file and a line. */
#pragma once

#include "stack/origin.h"

#include <sys/stat.h>

enum { MOST_MODULES = 4096 };

struct module {
    uint16_t id; /* from 1; a file that is loaded again keeps its id */
    bool is_executable;
    atomic_bool closed;
    atomic_bool holds_runtime;   /* a CUDA runtime lives in it... */
    atomic_bool runtime_watched; /* ...and its entry points are patched */
    atomic_bool is_global;       /* known only of a CUDA library that came by dlopen... */
    _Atomic(const char *) witness, witness_version; /* ...by looking up this symbol of its own */
    uintptr_t base, start, end;
    uint64_t identity; /* of its name and build, which tells it from the next at its address */
    const char *path;
    struct stat file; /* zeros if it was replaced before the shim first looked */
    struct provenance provenance;
};

/* NULL for generated code, and once the table is full. */
struct module *module_at(uintptr_t address);
/* The same, if a stack or a lookup has met it already. Takes no lock. */
struct module *module_if_known(uintptr_t address);
struct module *module_by_id(unsigned id);
extern atomic_uint module_count;

/* The interpreter, once a stack has passed through it. */
extern _Atomic(const struct dynamic *) modules_python;
/* It was unloaded, so none of its functions may be called again. */
extern atomic_bool modules_python_has_gone;

/* Bracket a dlclose. Whatever was derived from addresses is valid only while
 * modules_generation() is unchanged; it is 0 while a dlclose is under way. */
void modules_closing(void);
void modules_closed(void);

/* Counts each dlclose, and finding the interpreter or a global library. Read it first: if the
 * generation then is not 0, that holds for as long as this does. */
extern atomic_uint modules_changes;
extern atomic_uint modules_unloads;
extern atomic_uint modules_closes_under_way;

static inline unsigned modules_generation(void) {
    return modules_closes_under_way ? 0 : modules_unloads + 1;
}
