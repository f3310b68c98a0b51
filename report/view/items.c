/* The things to fix, which head the report. */
#include "report/diagnosis/rules.h"
#include "report/diagnosis/shortages.h"
#include "report/job/causes.h"
#include "report/view/sections.h"

enum { KERNEL_WIDTH = 40 };

/* The roles whose names do not read well before "at". */
static const struct {
    const char *role, *label;
} labels[] = {{"seen", "first seen at"},
              {"access", "inside the kernel at"},
              {"suspect", "or at"},
              {"awaited-work", "waits for the work at"}};

static const char *label_of(struct arena *arena, const struct related_row *related) {
    if (related->role == RELATED_HOLDER)
        return arena_printf(arena, "%s held%s%s at", format_bytes(or_zero(related->bytes)).text,
                            related->via ? " by " : "",
                            related->via ? shown(arena, related->via) : "");
    if (related->role == RELATED_SUSPECT && related->via)
        return arena_printf(arena, "or %s at", printable(arena, related->via, KERNEL_WIDTH));
    for (size_t i = 0; i < LENGTH(labels); i++)
        if (same_text(related_role_name(related->role), labels[i].role))
            return labels[i].label;
    if (!related->role)
        return "also at";
    char *label = arena_printf(arena, "%s at", shown(arena, related_role_name(related->role)));
    for (char *dash; (dash = strchr(label, '-'));)
        *dash = ' ';
    return label;
}

static void add_known_place(const struct view *view, struct row *row, const char *label,
                            const struct location *at, bool with_callers) {
    if (at->site || at->stack.count)
        add_place(view, row, label, at)->with_callers = with_callers;
}

static const struct stall_row *stall_between_ranks(const struct report *report,
                                                   const struct diagnosis_row *item) {
    LIST_EACH (stall, report->stalls)
        if (is_cause_of_job(stall) && same_text(stall_cause_name(stall->cause), item->cause) &&
            share_a_process(stall->processes, item->processes))
            return stall;
    return NULL;
}

/* Such a stall concerns all ranks, and its processes are those whose line it shows. A rank that has
 * left no stack has only the line of its last call. */
static const char *label_of_ranks(struct arena *arena, const struct stall_row *stall,
                                  const char *who) {
    const char *verb = "";
    LIST_EACH (party, stall->related)
        if (party->role == PARTY_LAST_CALLED && on_same_line(&party->at, &stall->at))
            verb = " last called NCCL";
    return arena_printf(arena, "%s%s at", who, verb);
}

bool shows_line(const struct row *row, const struct row *end, const struct location *at) {
    LIST_EACH (detail, row->details)
        if ((!end || detail < end) && detail->at && on_same_line(detail->at, at))
            return true;
    return false;
}

struct row row_of_item(const struct view *view, const struct diagnosis_row *item, size_t number) {
    enum { MOST_RELATED = 4 };
    struct row row = {FORM_SENTENCE, arena_printf(view->arena, "%zu. ", number),
                      item->text ? item->text : "?", .processes = tag_of(view, item->processes)};
    const struct stall_row *stall = stall_between_ranks(view->report, item);
    const char *label = "at";
    if (stall && row.processes.text) {
        label = label_of_ranks(view->arena, stall, row.processes.names);
        row.processes = (struct process_tag){0};
    }
    add_known_place(view, &row, label, &item->at, false);
    for (size_t i = 0; i < item->related.count && i < MOST_RELATED; i++) {
        const struct related_row *related = &item->related.items[i];
        /* Only their callers tell two frees on one line apart. */
        bool with_callers = is_free_on_line(related, &item->at);
        if (related->role != RELATED_ALLOCATED || !shows_line(&row, NULL, &related->at))
            add_known_place(view, &row, label_of(view->arena, related), &related->at, with_callers);
    }
    add_sentence(view, &row, NULL, item->cure);
    return row;
}

void add_items(struct view *view) {
    struct section *more = add_section(view, "more-to-fix", "More to fix", SECTION_PLAIN);
    LIST_EACH (item, view->report->diagnosis) {
        size_t number = (size_t)(item - view->report->diagnosis.items) + 1;
        if (number <= ITEMS_IN_VIEW)
            *LIST_ADD(view->arena, view->items) = row_of_item(view, item, number);
        else if (admit_row(view, more))
            *LIST_ADD(view->arena, more->rows) = row_of_item(view, item, number);
    }
}
