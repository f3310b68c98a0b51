/* The last launches of a process that had not finished. */
#include "report/view/sections.h"

void add_activity(struct view *view) {
    struct arena *arena = view->arena;
    struct section *launches =
        add_section(view, "launches", "Last launches, newest first", SECTION_PLAIN);
    LIST_EACH (launch, view->report->last_launches) {
        if (!admit_row(view, launches))
            continue;
        struct row *row = LIST_ADD(arena, launches->rows);
        row->label = arena_printf(arena, "%s x %s", format_count(or_zero(launch->count)).text,
                                  kernel_title(arena, launch->kernel, NAME_WIDTH));
        row->text = arena_printf(arena, " on %s", shown(arena, launch->stream));
        if (launch->at.site)
            add_place(view, row, "at", &launch->at);
    }
}
