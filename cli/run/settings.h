/* Which of the shim's options `run` serves itself, and what the processes are told. */
#pragma once

#include "base/options.h"

struct settings {
    const char *source; /* CUDATRACE_OPTIONS, then each --options */
    struct options options;
};

void settings_read(struct arena *arena, struct settings *settings, const char *added);

/* Whether the path names a file for each process rather than one for the run. */
bool is_per_process(const char *pattern);

/* The processes' CUDATRACE_OPTIONS. NULL if the folder's name cannot be written in it. */
const char *settings_for_processes(struct arena *arena, const struct settings *settings,
                                   const char *folder);
