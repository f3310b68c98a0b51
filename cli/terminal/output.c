#include "terminal/output.h"

#include "base/clock.h"
#include "terminal/terminal.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_to(FILE *file, const struct text *text) {
    return (text->length == 0 || fwrite(text->data, text->length, 1, file) == 1) &&
           fflush(file) == 0;
}

static bool write_file(const char *path, const char *mode, const struct text *text) {
    FILE *file = fopen(path, mode);
    if (!file)
        return false;
    bool written = write_to(file, text);
    int error = errno;
    if (fclose(file) != 0)
        return false;
    errno = error;
    return written;
}

static bool replace_file(const char *path, const struct text *text) {
    char resolved[PATH_MAX];
    struct stat status;
    if (starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
        (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return write_file(path, "ae", text);
    path = realpath(path, resolved) ? resolved : path; /* a symbolic link stays one */
    const char *temporary = arena_printf(text->arena, "%.*s.cudatrace-%d-%lx.tmp",
                                         (int)(base_name(path) - path), path, getpid(), clock_ns());
    if (write_file(temporary, "wxe", text) && rename(temporary, path) == 0)
        return true;
    int error = errno;
    unlink(temporary);
    errno = error;
    return false;
}

bool save_text(const char *path, const struct text *text) {
    if (replace_file(path, text))
        return true;
    say("cannot write %s: %s", path, strerror(errno));
    return false;
}

void deliver_text(const char *path, const struct text *text) {
    if (path && !same_text(path, "-")) {
        if (!save_text(path, text))
            exit(trouble_status);
    } else if (!write_to(stdout, text)) {
        fail("cannot write to standard output: %s", strerror(errno));
    }
}
