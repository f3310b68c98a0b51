/* A report's file: it appears whole, replaces an earlier run's, and never replaces one that
 * another process of this run wrote. */
#pragma once

#include "base/paths.h"

struct output_file {
    char path[PATH_SIZE];
    bool claimed; /* this process has written it, so it may overwrite it */
    bool has_failed;
};

/* `run_tag` is text near the start or end of every file of this run. Sets errno on failure. */
bool output_file_write(struct output_file *file, const char *pattern, const char *run_tag,
                       const char *data, size_t length);

/* Removes what this process wrote, unless that went to a stream. */
void output_file_withdraw(struct output_file *file);

/* Why a file could not be used. strerror may load translations, which allocates. */
const char *error_text(int error);
