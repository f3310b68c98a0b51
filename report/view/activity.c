/* What was going on when the report was made. */
#include "report/view/sections.h"

void add_activity(struct view *view) {
    struct arena *arena = view->arena;
    struct section *threads = add_section(view, "threads", "Inside CUDA now", SECTION_PLAIN);
    LIST_EACH (thread, view->report->threads)
        if (admit_row(view, threads))
            *LIST_ADD(arena, threads->rows) =
                (struct row){.label = arena_printf(arena, "thread %lld has been in %s",
                                                   (long long)or_zero(thread->thread),
                                                   shown(arena, thread->call)),
                             .text = arena_printf(arena, " for %s",
                                                  format_duration(or_zero(thread->inside_ns)).text),
                             .processes = tag_of(view, thread->processes)};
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
