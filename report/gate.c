#include "report/gate.h"

#include "report/blind_spots.h"
#include "report/view/sections.h"

enum { LONGEST_NOTE = 1000, LONGEST_NAME = 60 };

void explain_blind_spots(struct text *out, const struct report *report) {
    struct arena *arena = out->arena;
    const struct view view = {.arena = arena, .report = report};
    LIST_EACH (note, report->notes) {
        if (!is_blind_spot(note))
            continue;
        const char *who = tag_of(&view, note->processes).text;
        if (report->process)
            who = arena_printf(arena, "pid %lld", (long long)or_zero(report->process->pid));
        text_printf(out, "  - %s", printable(arena, note->text, LONGEST_NOTE));
        if (who)
            text_printf(out, " [%s]", who);
        text_printf(out, "\n    To accept this, add to the suppressions: blind-spot:%s\n",
                    note->name ? printable(arena, note->name, LONGEST_NAME) : "PART OF THIS TEXT");
    }
}

void explain_gate(struct text *out, const struct report *report) {
    if (report->verdict != VERDICT_INCOMPLETE)
        return;
    text_add(out, "cudatrace: the gate fails, because the verdict is incomplete.\n");
    explain_blind_spots(out, report);
}
