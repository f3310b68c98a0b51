#include "diff/listing.h"

#include "formats/views.h"

#include <stdlib.h>

enum { FRAMES_SHOWN = 4, FIRST_COLUMN = 56 };

/* A row's processes and devices belong to the report that it came from. */
struct listing {
    struct writer old, new;
};

typedef void pair_writer(const struct listing *listing, const struct pair *pair);

enum direction { CAME, ROSE, CAME_OR_ROSE, WENT, WENT_OR_FELL };

static bool goes(const struct pair *pair, enum direction direction) {
    switch (direction) {
    case CAME:
        return !pair->old;
    case ROSE:
        return pair->old && has_risen(pair);
    case CAME_OR_ROSE:
        return has_risen(pair);
    case WENT:
        return !pair->new;
    default:
        return !has_risen(pair);
    }
}

static void write_section(const struct listing *listing, const char *title, pair_list pairs,
                          enum direction direction, pair_writer *write_pair) {
    pair_list chosen = {0};
    for (size_t i = 0; i < pairs.count; i++) {
        const struct pair *pair = &pairs.items[direction >= WENT ? pairs.count - 1 - i : i];
        if (goes(pair, direction))
            *LIST_ADD(listing->new.out->arena, chosen) = *pair;
    }
    if (chosen.count)
        write_heading(&listing->new, title);
    for (size_t i = 0; i < chosen.count && row_fits(&listing->new, i, chosen.count); i++)
        write_pair(listing, &chosen.items[i]);
}

static const struct writer *writer_for(const struct listing *listing, const struct pair *pair) {
    return pair->new ? &listing->new : &listing->old;
}

static const void *latest_row(const struct pair *pair) {
    return (pair->new ? pair->new : pair->old)->row;
}

static void write_fault_pair(const struct listing *listing, const struct pair *pair) {
    const struct writer *writer = writer_for(listing, pair);
    const struct fault_row *fault = latest_row(pair);
    text_printf(writer->out, "  %s%s\n", describe_fault(writer, fault),
                which_processes(writer, fault->processes));
    if (fault->certain)
        write_location(writer, "launched at", &fault->at, FRAMES_SHOWN);
}

static void write_error_pair(const struct listing *listing, const struct pair *pair) {
    write_error(writer_for(listing, pair), latest_row(pair));
    if (pair->old && pair->new)
        text_printf(listing->new.out, "    was %s time%s\n", format_count(pair->old->count).text,
                    plural(pair->old->count));
}

static void write_leak_pair(const struct listing *listing, const struct pair *pair) {
    const struct writer *writer = writer_for(listing, pair);
    write_leak(writer, latest_row(pair));
    if (!pair->old || !pair->new)
        return;
    const struct leak_row *old = pair->old->row;
    struct figure change = pair->more_bytes ? format_bytes(llabs(pair->more_bytes))
                                            : format_count(llabs(pair->more_count));
    text_printf(writer->out, "    %s%s; was %s\n", has_risen(pair) ? "+" : "-", change.text,
                describe_amount(writer, old->kind, old->bytes, old->count));
}

static void write_growth_pair(const struct listing *listing, const struct pair *pair) {
    const struct writer *writer = writer_for(listing, pair);
    const struct growth_row *row = latest_row(pair);
    text_printf(writer->out, "  %s%s\n", describe_growth(writer, row),
                which_processes(writer, row->processes));
    write_location(writer, "at", &row->at, FRAMES_SHOWN);
}

static const char *cell(struct arena *arena, const struct figure_change *change, bool is_new) {
    int64_t value = is_new ? change->new : change->old;
    bool estimated = is_new ? change->new_estimated : change->old_estimated;
    return value == UNKNOWN
               ? "-"
               : arena_printf(arena, "%s%s", estimated ? "~" : "", change->format(value).text);
}

static void write_figures(const struct writer *writer, const char *title,
                          const struct figure_change *changes, size_t count) {
    struct arena *arena = writer->out->arena;
    if (count)
        write_heading(writer, arena_printf(arena, "%-*s %10s %10s %9s", FIRST_COLUMN + 2, title,
                                           "old", "new", "change"));
    for (size_t i = 0; i < count && row_fits(writer, i, count); i++) {
        const char *relative = relative_change(arena, &changes[i]);
        const char *name = changes[i].name;
        name = strlen(name) > FIRST_COLUMN ? short_function_name(arena, name) : name;
        text_printf(writer->out, "  %-*s %10s %10s%*s\n", FIRST_COLUMN,
                    printable(arena, name, FIRST_COLUMN), cell(arena, &changes[i], false),
                    cell(arena, &changes[i], true), relative[0] ? 10 : 0, relative);
    }
}

static void write_verdict(const struct writer *writer, text_list regressions) {
    struct text line = {.arena = writer->out->arena};
    text_add(&line, regressions.count ? "Worse:" : "Nothing is worse than allowed");
    LIST_EACH (phrase, regressions)
        text_printf(&line, "%s %s", phrase == regressions.items ? "" : ",", *phrase);
    write_emphasised(writer, regressions.count ? TONE_BAD : TONE_GOOD, line.data);
    text_add(writer->out, "\n");
}

void write_changes(struct text *out, const struct changes *changes, text_list regressions,
                   struct text_style style) {
    const struct listing both = {{out, changes->old, style}, {out, changes->new, style}};
    const struct writer whole = {out, changes->new, {SIZE_MAX, style.colour}};
    write_verdict(&both.new, regressions);
    write_section(&both, "New kernel faults", changes->faults, CAME, write_fault_pair);
    write_section(&both, "New errors", changes->errors, CAME, write_error_pair);
    write_section(&both, "New or larger leaks", changes->leaks, CAME_OR_ROSE, write_leak_pair);
    write_section(&both, "More is live", changes->live, CAME_OR_ROSE, write_leak_pair);
    write_section(&both, "New growth", changes->growth, CAME, write_growth_pair);
    write_section(&both, "Errors that came more often", changes->errors, ROSE, write_error_pair);
    write_section(&both, "Less is live", changes->live, WENT_OR_FELL, write_leak_pair);
    /* What a snapshot lacks may be yet to come. */
    if (!has_snapshot(changes->new)) {
        write_section(&both, "Kernel faults gone", changes->faults, WENT, write_fault_pair);
        write_section(&both, "Errors gone", changes->errors, WENT, write_error_pair);
        write_section(&both, "Leaks gone or smaller", changes->leaks, WENT_OR_FELL,
                      write_leak_pair);
    }
    write_figures(&whole, "Totals", changes->totals, TOTAL_COUNT);
    write_figures(&both.new, "GPU time that changed most", changes->work.items,
                  changes->work.count);
    if (changes->caveats.count)
        write_heading(&whole, "Notes");
    for (size_t i = 0; i < changes->caveats.count && row_fits(&both.new, i, changes->caveats.count);
         i++)
        write_wrapped(&whole, "  - ", shown_sentence(&whole, changes->caveats.items[i]));
}
