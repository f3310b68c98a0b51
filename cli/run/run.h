/* The steps of `cudatrace run`, in their order. */
#pragma once

#include "base/options.h"
#include "report/report.h"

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

struct workspace {
    const char *folder; /* absolute, and this run's alone */
    const char *shim;
    const char *link_folder; /* if `shim` is a link made for this run */
};

/* `parent` may be NULL. Ends the command on any trouble. */
struct workspace workspace_create(struct arena *arena, const char *parent);
void workspace_remove(const struct workspace *workspace, bool keep_reports);

/* The present LD_PRELOAD with the shim added. */
const char *workspace_preload(struct arena *arena, const struct workspace *workspace);

struct outcome {
    int start_error; /* errno, if it never ran */
    int status, signal;
};

/* Passes on every signal meant for the command until it ends. `preload` may be NULL. */
struct outcome run_child(char *const *words, const char *preload);

/* The status to exit with; or, if a signal ended the command, ends this process by it too. */
int imitate(struct outcome outcome);

struct results {
    const struct report *report; /* NULL if no process left one */
    size_t failures;             /* files that could not be read or written */
};

/* `html` is a path, or NULL. */
struct results publish_results(struct arena *arena, const char *folder,
                               const struct options *wanted, const char *html);
