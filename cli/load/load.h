/* Loads files and folders as one report. */
#pragma once

#include "load/stamps.h"

/* Adds the folder's *.json files in order, with the stamps that stand in for reports. Returns
 * false, with errno set, if it cannot be read. */
bool list_reports(struct arena *arena, const char *folder, text_list *paths, rank_ranges *excused);

struct loading {
    /* If set, counts the files that cannot be used; otherwise the first ends the command. */
    size_t *failures;
    void (*on_each)(const struct report *report, void *context);
    void *context;
};

/* The report in a lone file as it is, or several merged. NULL if none could be used. */
struct report *load_files(struct arena *arena, text_list paths, struct loading loading);

/* The same for the files and folders named on a command line. Ends the command on any trouble,
 * or if `output`, which may be NULL, would replace one of the files. */
struct report *load_operands(struct arena *arena, char *const *operands, int count,
                             const char *output);
