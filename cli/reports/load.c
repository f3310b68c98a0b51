#include "reports/load.h"

#include "base/terminal.h"
#include "reports/merge.h"
#include "reports/read.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

/* The shim's unfinished files are hidden ones. */
static int is_report(const struct dirent *entry) {
    return entry->d_name[0] != '.' && ends_with(entry->d_name, ".json");
}

bool list_reports(struct arena *arena, const char *folder, text_list *paths) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_report, versionsort);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        *LIST_ADD(arena, *paths) = arena_printf(
            arena, "%s%s%s", folder, ends_with(folder, "/") ? "" : "/", entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return true;
}

static bool usable(const char *path, const char *problem, struct loading loading) {
    if (!problem)
        return true;
    if (!loading.failures)
        fail("%s: %s", path, problem);
    say("%s: %s", path, problem);
    ++*loading.failures;
    return false;
}

static bool load_one(struct arena *arena, const char *path, struct report *report,
                     struct loading loading) {
    if (!usable(path, report_read(arena, path, report), loading))
        return false;
    if (loading.on_each)
        loading.on_each(report, loading.context);
    return true;
}

struct report *load_files(struct arena *arena, text_list paths, struct loading loading) {
    struct report *report = arena_alloc(arena, sizeof *report);
    if (paths.count == 1)
        return load_one(arena, paths.items[0], report, loading) ? report : NULL;

    struct merger *merger = arena_alloc(arena, sizeof *merger);
    struct arena scratch = {0};
    memcpy(scratch.out_of_memory, arena->out_of_memory, sizeof scratch.out_of_memory);
    merge_start(merger, arena);
    LIST_EACH (path, paths) {
        show_progress((size_t)(path - paths.items), paths.count);
        if (load_one(&scratch, *path, report, loading))
            usable(*path, merge_add(merger, report, *path), loading);
        arena_release(&scratch);
    }
    clear_progress();
    return merger->report.processes.count ? merge_finish(merger) : NULL;
}

struct report *load_operands(struct arena *arena, char *const *operands, int count) {
    text_list paths = {0};
    for (int i = 0; i < count; i++) {
        struct stat status;
        size_t before = paths.count;
        /* A mistyped last name should not wait for all the others to be read. */
        if (!same_text(operands[i], "-") && stat(operands[i], &status) != 0)
            fail("%s: %s", operands[i], strerror(errno));
        if (same_text(operands[i], "-") || !S_ISDIR(status.st_mode))
            *LIST_ADD(arena, paths) = operands[i];
        else if (!list_reports(arena, operands[i], &paths))
            fail("%s: %s", operands[i], strerror(errno));
        else if (paths.count == before)
            fail("%s: the folder holds no .json file", operands[i]);
    }
    return load_files(arena, paths, (struct loading){0});
}
