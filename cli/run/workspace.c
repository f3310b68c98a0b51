/* What a run needs on disk: the shim, under a name the loader accepts, and a folder for reports. */
#include "run/run.h"
#include "terminal/terminal.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHIM_NAME "libcudatrace.so"

static const char *find_shim(struct arena *arena) {
    static const char *const places[] = {"", "../libexec/cudatrace/", "../lib/", "../lib64/",
                                         ("../lib/" MULTIARCH "/")};
    char own[PATH_MAX], found[PATH_MAX];
    if (!realpath("/proc/self/exe", own))
        fail("cannot find " SHIM_NAME " without /proc/self/exe: %s", strerror(errno));
    int folder_length = (int)(base_name(own) - own);
    for (size_t i = 0; i < LENGTH(places); i++)
        if (realpath(arena_printf(arena, "%.*s%s" SHIM_NAME, folder_length, own, places[i]), found))
            return arena_text(arena, found);
    fail("cannot find " SHIM_NAME " beside %s or in its ../lib", own);
}

/* The loader splits at spaces and colons and expands $NAME; nsys splits at commas. */
static bool can_be_preloaded(const char *path) {
    return !strpbrk(path, " :$,");
}

static const char *make_folder(struct arena *arena, const char *parent) {
    char absolute[PATH_MAX];
    if (!realpath(parent, absolute))
        return NULL;
    return mkdtemp(arena_printf(arena, "%s/cudatrace-XXXXXX", absolute));
}

static void link_to_shim(struct arena *arena, struct workspace *workspace) {
    workspace->link_folder =
        make_folder(arena, can_be_preloaded(workspace->folder) ? workspace->folder : "/tmp");
    const char *link = workspace->link_folder
                           ? arena_printf(arena, "%s/" SHIM_NAME, workspace->link_folder)
                           : NULL;
    if (!link || symlink(workspace->shim, link) != 0) {
        int error = errno;
        workspace_remove(workspace, false);
        fail("LD_PRELOAD cannot hold the path %s, and a link to it cannot be made: %s",
             workspace->shim, strerror(error));
    }
    workspace->shim = link;
}

struct workspace workspace_create(struct arena *arena, const char *parent) {
    struct workspace workspace = {.shim = find_shim(arena)};
    const char *temporary = getenv("TMPDIR");
    if (parent && mkdir(parent, 0777) != 0 && errno != EEXIST)
        fail("cannot make the folder %s: %s", parent, strerror(errno));
    if (!parent && temporary && temporary[0])
        workspace.folder = make_folder(arena, temporary);
    if (!workspace.folder)
        workspace.folder = make_folder(arena, parent ? parent : "/tmp");
    if (!workspace.folder)
        fail("cannot make a folder in %s: %s; choose another with --folder",
             parent ? parent : "/tmp", strerror(errno));
    if (!can_be_preloaded(workspace.shim))
        link_to_shim(arena, &workspace);
    return workspace;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *at) {
    (void)status, (void)type, (void)at;
    remove(path);
    return 0;
}

void workspace_remove(const struct workspace *workspace, bool keep_reports) {
    if (workspace->link_folder)
        nftw(workspace->link_folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    if (!keep_reports)
        nftw(workspace->folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

/* Other libraries stay first, as a sanitizer demands. A second shim would trace this one. */
const char *workspace_preload(struct arena *arena, const struct workspace *workspace) {
    struct text preload = {.arena = arena};
    char *rest = arena_text(arena, getenv("LD_PRELOAD"));
    for (const char *entry; (entry = strsep(&rest, " :"));)
        if (entry[0] && !starts_with(base_name(entry), SHIM_NAME))
            text_printf(&preload, "%s:", entry);
    text_add(&preload, workspace->shim);
    return preload.data;
}
