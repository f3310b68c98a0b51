/* Notes, suppressions and routes. */
#include "report/view/sections.h"

void add_notes(struct view *view) {
    struct arena *arena = view->arena;
    struct section *notes = add_section(view, "notes", "Notes", SECTION_BULLETS);
    /* No limit: any note may be the reason for the verdict. */
    LIST_EACH (note, view->report->notes) {
        struct row row = {FORM_SENTENCE, .text = note->text ? note->text : "?",
                          .processes = tag_of(view, note->processes),
                          .warning = same_text(note->kind, "blind-spot") ? "Not seen." : NULL};
        if (same_text(note->kind, "crash"))
            *LIST_ADD(arena, view->crashes) = row;
        else
            *LIST_ADD(arena, notes->rows) = row;
    }
    LIST_EACH (line, view->report->suppressed)
        if (line->count > 0)
            LIST_ADD(arena, notes->remarks)->text = arena_printf(
                arena, "Suppressed by %s:%s: %s%s%s.", shown(arena, line->type),
                shown(arena, line->pattern), format_count(line->count).text,
                line->bytes > 0 ? ", " : "", line->bytes > 0 ? format_bytes(line->bytes).text : "");
    struct text routes = {.arena = arena};
    LIST_EACH (route, view->report->routes)
        text_add_item(&routes, shown(arena, *route));
    LIST_ADD(arena, notes->remarks)->text =
        arena_printf(arena, "Seen through: %s.", routes.data ? routes.data : "nothing");
}
