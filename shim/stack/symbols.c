#include "stack/symbols.h"

#include "base/heap.h"
#include "base/text.h"
#include "stack/module_file.h"

#include <backtrace.h>
#include <libiberty/demangle.h>
#include <sys/mman.h>
#include <unistd.h>

/* One state per module: only modules that a report shows are read, closed ones included. */
static PER_PROCESS struct reader {
    struct backtrace_state *state;
    bool is_copy; /* it no longer depends on the module's file */
} *readers;
static PER_PROCESS bool mapped_a_file;

/* The Makefile points libbacktrace's dl_iterate_phdr here. It then sees just the file that its
 * state was made for, loaded at address zero. */
int single_object_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data);
int single_object_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
    struct dl_phdr_info object = {.dlpi_name = ""};
    return visit(&object, sizeof object, data);
}

/* And its mmap here. A mapping would change with its file, and give SIGBUS once that is shorter.
 * Only a part too large to copy is mapped, and its file is then checked before each use. */
void *map_or_copy(void *hint, size_t size, int protection, int flags, int file, off_t offset);
void *map_or_copy(void *hint, size_t size, int protection, int flags, int file, off_t offset) {
    enum { LARGEST_COPY = 32 << 20 };
    if (file < 0 || size > LARGEST_COPY) {
        mapped_a_file |= file >= 0;
        return mmap(hint, size, protection, flags, file, offset);
    }
    char *copy = pages_alloc(size);
    ssize_t got = 1;
    for (size_t done = 0; copy && done < size && got > 0; done += (size_t)got)
        got = pread(file, copy + done, size - done, offset + (off_t)done);
    if (copy && got < 0)
        pages_free(copy, size);
    return copy && got >= 0 ? copy : MAP_FAILED;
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

struct lookup {
    struct arena *arena;
    symbol_list symbols;
    const char *linker_name;
};

static int add_line(void *data, uintptr_t pc, const char *file, int line, const char *function) {
    (void)pc;
    struct lookup *lookup = data;
    *LIST_ADD(lookup->arena, lookup->symbols) =
        (struct symbol){function ? arena_text(lookup->arena, function) : NULL,
                        line ? arena_text(lookup->arena, file) : NULL, line};
    return 0;
}

static void set_linker_name(void *data, uintptr_t pc, const char *name, uintptr_t start,
                            uintptr_t size) {
    (void)pc, (void)start, (void)size;
    struct lookup *lookup = data;
    lookup->linker_name = name ? arena_text(lookup->arena, name) : NULL;
}

static struct backtrace_state *state_of(struct arena *arena, const struct module *module) {
    if (!readers)
        readers = pages_alloc(MOST_MODULES * sizeof *readers);
    if (!module || !readers)
        return NULL;
    struct reader *reader = &readers[module->id];
    const char *path = reader->is_copy ? NULL : module_readable_path(module);
    if (path && !reader->state) {
        mapped_a_file = false;
        reader->state = backtrace_create_state(path, 0, ignore_error, NULL);
        if (reader->state) /* its first lookup reads the file */
            backtrace_syminfo(reader->state, 0, set_linker_name, ignore_error,
                              &(struct lookup){.arena = arena});
        path = module_readable_path(module);
        reader->is_copy = reader->state && path && !mapped_a_file;
    }
    return path || reader->is_copy ? reader->state : NULL;
}

symbol_list symbols_at(struct arena *arena, code_place place) {
    struct lookup lookup = {.arena = arena};
    const struct module *module = module_by_id(place_module(place));
    struct backtrace_state *state = state_of(arena, module);
    uintptr_t call = place_offset(place) - 1;
    if (state) {
        backtrace_syminfo(state, call, set_linker_name, ignore_error, &lookup);
        backtrace_pcinfo(state, call, add_line, ignore_error, &lookup);
    }
    if (lookup.symbols.count == 0)
        LIST_ADD(arena, lookup.symbols);
    /* Debug data names a static or local C++ function without its scope and parameters. */
    struct symbol *outermost = &lookup.symbols.items[lookup.symbols.count - 1];
    /* Split debug data has lines here, but not what was inlined. A line in a wrapper's header would
     * pass the whole function off as that wrapper, and its caller's line as the call's. */
    if (!outermost->function && outermost->file && is_wrapper_source(outermost->file))
        *outermost = (struct symbol){0};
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
