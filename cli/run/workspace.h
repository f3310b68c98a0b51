/* What a run needs on disk: the shim, under a name the loader accepts, and a folder for reports. */
#pragma once

#include "base/arena.h"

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
