#include "collect/suppressions.h"

#include "base/options.h"
#include "support/console.h"
#include "support/output_file.h"
#include "support/process.h"

#include <errno.h>

enum { LONGEST_PATH_SHOWN = 200 };

struct suppressions suppressions;

static void load(struct arena *arena, void *given) {
    struct text complaints = {.arena = arena};
    const char *path = given, *name = printable(arena, path, LONGEST_PATH_SHOWN);
    if (path[0] != '/' && process.directory[0])
        path = arena_printf(arena, "%s/%s", process.directory, path);
    if (!suppressions_read(path, name, &suppressions.rules, &complaints))
        text_printf(&complaints, "cudatrace: cannot read the suppressions %s: %s\n", name,
                    errno == ENOENT  ? "there is no such file"
                    : errno == EFBIG ? "it is larger than 1 MiB"
                                     : error_text(errno));
    if (complaints.length == 0)
        return;
    console_write(complaints.data, complaints.length);
    const char *first = complaints.data + strlen("cudatrace: ");
    suppressions.problem =
        arena_printf(arena, "Suppressions: %.*s.", (int)strcspn(first, "\n"), first);
}

void suppressions_load(void) {
    static struct arena arena; /* lives on, in forked children too */
    char path[PATH_SIZE];
    if (!arena.chunks && options.suppressions[0] && !expand_path(options.suppressions, path))
        arena_try(&arena, load, path);
}
