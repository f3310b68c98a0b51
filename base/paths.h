/* From the path that the user gave to the file to write. */
#pragma once

#include "base/common.h"

enum { PATH_SIZE = 4096 };

/* Expands %p, %h, %r, %q{VAR} and %%. Returns what is wrong with the pattern, or NULL. */
const char *expand_path(const char *pattern, char path[PATH_SIZE]);
/* The same, with the values of another process. */
const char *expand_path_for(const char *pattern, char path[PATH_SIZE], int64_t pid, int64_t rank,
                            const char *host);

/* A pipe, a terminal or anything else that cannot be replaced, only added to. */
bool path_is_stream(const char *path);

/* Renaming a file onto a symbolic link would replace the link. Leaves a stream's path alone. */
void follow_links(char path[PATH_SIZE]);

/* The rest return false, with errno set, if the path gets too long. */

/* report.json becomes report.PREFIXNUMBER.json. */
bool add_suffix(char path[PATH_SIZE], const char *prefix, int64_t number);

/* Expands the pattern under `folder`, which may be "", and gives each rank a file of its own. */
bool choose_path(const char *pattern, const char *folder, char path[PATH_SIZE]);
