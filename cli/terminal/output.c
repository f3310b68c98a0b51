#include "base/files.h"
#include "base/paths.h"
#include "terminal/terminal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

bool save_text(const char *path, const struct text *text) {
    char target[PATH_SIZE];
    errno = ENAMETOOLONG;
    if (snprintf(target, sizeof target, "%s", path) < PATH_SIZE) {
        follow_links(target);
        if (write_file(target, text->data, text->length,
                       (struct writing){.waits_for_reader = true}))
            return true;
    }
    say("cannot write %s: %s", path, strerror(errno));
    return false;
}

void deliver_text(const char *path, const struct text *text) {
    if (path && !same_text(path, "-")) {
        if (!save_text(path, text))
            exit(trouble_status);
    } else if (text->length && (fputs(text->data, stdout) < 0 || fflush(stdout) != 0)) {
        fail("cannot write to standard output: %s", strerror(errno));
    }
}
