/* Functions and runtimes that the table lacks. They run as if untraced, and leave a blind spot. */
#include "routes/routes.h"

#include "call/path.h"
#include "gpu/driver.h"
#include "support/dynamic.h"

#include <ctype.h>
#include <errno.h>

/* The newest toolkit whose headers the table was written from. */
enum { TABLE_VERSION = 13000 };

const struct function unknown_row = {
    .api = API_DRIVER, .family = FAMILY_OTHER, .words = UNKNOWN_WORDS};

/* The table leaves out the driver's private functions, which runtimes and libraries call. So their
 * unknown calls matter only if the driver is newer than the table. */
bool unknown_matters(const char *name, bool is_for_executable) {
    int version = 0;
    return starts_with(name, "cu") && isupper((uint8_t)name[2]) &&
           strcmp(name, "cuGetExportTable") != 0 && driver_find() &&
           (is_for_executable ||
            (DRIVER_OK(cuDriverGetVersion, &version) && version > TABLE_VERSION));
}

/* An unknown function's hook has no row, never opens, and keeps the name in place of a decoder. */
void *unknown_function(const char *name, void *address) {
    struct hook *hook = hook_bind(&unknown_row, ROUTE_DRIVER, address);
    if (!hook)
        return address;
    hook->decoder = intern_text(name);
    return arch_bound_stub((size_t)(hook - bound_hooks));
}

int unknown_enter(struct hook *hook, const struct arch_frame *frame) {
    int program_errno = errno;
    const char *name = locks_held || !hook->decoder ? NULL : atomic_exchange(&hook->decoder, NULL);
    if (name)
        blind_spot_add("unknown-function",
                       "The program called %s, or a form of it, which this cudatrace does not "
                       "know. What those calls did is missing. A newer cudatrace may know it.",
                       name);
    unsigned words = call_words(&unknown_row, frame);
    errno = program_errno;
    return arch_forward(hook->target, frame, words);
}

struct search {
    uintptr_t address;
    char version[32];
};

static bool is_a_runtimes(const char *version) {
    return starts_with(version, "libcudart.so.");
}

static int read_runtime_version(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    struct dynamic dynamic;
    if (!object_contains(object, search->address) || !dynamic_read(object, &dynamic))
        return 0;
    const char *version = dynamic_find_version(&dynamic, is_a_runtimes);
    snprintf(search->version, sizeof search->version, "%s", version ? version : "");
    return 1;
}

void note_if_unknown_runtime(const char *looked_up, const struct module *module) {
    if (strcmp(looked_up, "cuInit") != 0 || !module || module->provenance.origin == ORIGIN_LIBRARY)
        return;
    struct search search = {.address = module->start};
    dl_iterate_phdr(read_runtime_version, &search);
    bool is_known = !search.version[0];
    for (size_t slot = 0; slot < API_VERSION_COUNT; slot++)
        is_known |= same_text(search.version, api_version(API_RUNTIME, slot));
    if (!is_known)
        blind_spot_add("unknown-runtime",
                       "The program uses %s, and this cudatrace knows only %s and %s. Only that "
                       "runtime's driver calls were seen: not the errors that it finds by itself, "
                       "nor frees after it has shut down. Build with a known runtime to see those.",
                       search.version, api_version(API_RUNTIME, 1), api_version(API_RUNTIME, 0));
}
