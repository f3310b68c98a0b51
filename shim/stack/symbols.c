#include "stack/symbols.h"

#include "base/heap.h"
#include "base/text.h"
#include "stack/modules.h"

#include <backtrace.h>
#include <libiberty/demangle.h>
#include <link.h>

/* One state per module: only modules that a report shows are read, closed ones included. */
static PER_PROCESS struct backtrace_state **states;

/* The Makefile points libbacktrace's dl_iterate_phdr here. It then sees just the file that its
 * state was made for, loaded at address zero. */
int single_object_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data);
int single_object_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
    struct dl_phdr_info object = {.dlpi_name = ""};
    return visit(&object, sizeof object, data);
}

/* libbacktrace looks only at the last range that starts before an address, so an empty range,
 * which optimised code has, hides the inlined function around it. The linker sends its sorting
 * here, where empty ranges are moved out of the way. Its other three-word rows (lines, symbols)
 * pair an address with a pointer, and never begin with two equal words. */
typedef void sorter(void *rows, size_t count, size_t size, int (*)(const void *, const void *));
sorter sort_as_libbacktrace_does __asm__("__real_backtrace_qsort");
sorter sort_without_empty_ranges __asm__("__wrap_backtrace_qsort");
__attribute__((used)) void sort_without_empty_ranges(void *rows, size_t count, size_t size,
                                                     int (*compare)(const void *, const void *)) {
    struct range {
        uintptr_t low, high, owner;
    } *ranges = rows;
    for (size_t i = 0; size == sizeof *ranges && i < count; i++)
        if (ranges[i].low == ranges[i].high && ranges[i].low != UINTPTR_MAX)
            ranges[i].low = ranges[i].high = 0;
    sort_as_libbacktrace_does(rows, count, size, compare);
}

/* Missing debug data is normal, and shows in the report as a missing line. */
static void ignore_error(void *data, const char *message, int error) {
    (void)data, (void)message, (void)error;
}

static struct backtrace_state *state_of(const struct module *module) {
    if (!states)
        states = pages_alloc(MOST_MODULES * sizeof *states);
    if (!module || !states)
        return NULL;
    const char *path = states[module->id] ? NULL : module_readable_path(module);
    if (path)
        states[module->id] = backtrace_create_state(path, 0, ignore_error, NULL);
    return states[module->id];
}

struct lookup {
    struct arena *arena;
    symbol_list symbols;
    const char *linker_name;
};

static int add_line(void *data, uintptr_t pc, const char *file, int line, const char *function) {
    (void)pc;
    struct lookup *lookup = data;
    *LIST_ADD(lookup->arena, lookup->symbols) =
        (struct symbol){function, line ? arena_text(lookup->arena, file) : NULL, line};
    return 0;
}

static void set_linker_name(void *data, uintptr_t pc, const char *name, uintptr_t start,
                            uintptr_t size) {
    (void)pc, (void)start, (void)size;
    ((struct lookup *)data)->linker_name = name;
}

symbol_list symbols_at(struct arena *arena, code_place place) {
    struct lookup lookup = {.arena = arena};
    const struct module *module = module_by_id(place_module(place));
    struct backtrace_state *state = state_of(module);
    uintptr_t call = place_offset(place) - 1;
    if (state) {
        backtrace_syminfo(state, call, set_linker_name, ignore_error, &lookup);
        backtrace_pcinfo(state, call, add_line, ignore_error, &lookup);
    }
    if (lookup.symbols.count == 0)
        LIST_ADD(arena, lookup.symbols);
    /* Debug data names a static or local C++ function without its scope and parameters. */
    struct symbol *outermost = &lookup.symbols.items[lookup.symbols.count - 1];
    if (lookup.linker_name && (!outermost->function || (starts_with(lookup.linker_name, "_Z") &&
                                                        !starts_with(outermost->function, "_Z"))))
        outermost->function = lookup.linker_name;
    return lookup.symbols;
}

static void add_demangled(const char *piece, size_t length, void *text) {
    text_add_bytes(text, piece, length);
}

const char *demangle(struct arena *arena, const char *name) {
    /* The demangler's own limit refuses names that template libraries do produce. It needs
     * about 100 bytes of stack a character, which the report's own stack has. */
    enum { LONGEST_NAME = 16384 };
    struct text text = {.arena = arena};
    bool demangled =
        name && starts_with(name, "_Z") && strlen(name) <= LONGEST_NAME &&
        cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT, add_demangled, &text);
    return demangled && text.data ? text.data : name;
}
