/* Merges many processes' reports. Each may be dropped once it is added, so memory grows only with
 * the distinct rows. */
#pragma once

#include "merge/store.h"

struct merger {
    struct store store;
    struct report report;
    struct text key;
    struct arena_map processes;
    integer_list history_spacings; /* of each device */
    int64_t origin_unix_us;        /* what the rows' times count from, until the merge finishes */
};

void merge_start(struct merger *merger, struct arena *arena);

/* Uses up `report`. Returns why it cannot join the others, or NULL. A report whose processes are
 * all there already is left out, with a remark. */
const char *merge_add(struct merger *merger, struct report *report, const char *path);

struct report *merge_finish(struct merger *merger);

/* The rest is shared by the files of the merge. Until it finishes, a device's number in a row is
 * its position in the merged list. */

/* Merges every list but the processes and the devices. */
void merge_rows(struct merger *merger, const struct report *report);
void merge_note(struct merger *merger, struct note_row note);
void merge_process_lists(struct merger *merger, integer_list *into, const integer_list *from);

void merge_devices(struct merger *merger, struct report *report);
void finish_devices(struct merger *merger);

/* Calls `visit` on each field of that name in the report's rows, at any depth above the stacks. */
typedef void visitor(void *value, void *context);
void visit_fields(struct report *report, const char *name, visitor *visit, void *context);
