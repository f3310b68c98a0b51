/* Where the time went, by the user's line and by range. */
#include "base/clock.h"
#include "report/summary.h"
#include "report/view/sections.h"

static const struct table line_table = {{"GPU", "host waits", "GPU idle"}, {11, 10, 11}, {"Lines"}};
static const struct table range_table = {
    {"count", "host", "launches", "GPU"}, {8, 10, 9, 10}, {"Ranges"}};

/* Less is lost among the readings' and the samples' errors. */
static const int64_t LIGHTEST_LINE = MILLISECOND;
enum { SMALLEST_SHARE_SHOWN = 200 };

const char *label_of_line(struct arena *arena, const struct line_row *line) {
    const struct frame *site = line->at.site;
    if (!site)
        return "elsewhere";
    const char *place = frame_place(arena, site, site->file ? base_name(site->file) : NULL);
    if (line->inside)
        return arena_printf(arena, "%s, in %s", place, shown(arena, base_name(line->inside)));
    return arena_printf(arena, "%s  %s",
                        site->function ? short_function_name(arena, site->function) : "?", place);
}

line_list lines_by_site(struct arena *arena, const struct report *report) {
    line_list lines = {0};
    LIST_EACH (part, report->lines) {
        const struct frame *site = part->at.site;
        const char *key =
            arena_printf(arena, "%s\n%s", site ? frame_place(arena, site, site->file) : "",
                         part->inside ? part->inside : "");
        size_t known = lines.count;
        struct line_row *line = LIST_AT(arena, lines, key, strlen(key));
        if (lines.count > known) {
            *line = *part;
            continue;
        }
        line->at.stack.count = 0; /* its callers differ */
        add_bounded(&line->launches, part->launches);
        add_bounded(&line->gpu_ns, part->gpu_ns);
        add_bounded(&line->waits, part->waits);
        add_bounded(&line->wait_ns, part->wait_ns);
        add_bounded(&line->idle_ns, part->idle_ns);
        add_bounded(&line->idle_before_ns, part->idle_before_ns);
    }
    LIST_SORT(arena, lines, by_weight_of_line);
    return lines;
}

static const char *cell(struct arena *arena, const char *mark, int64_t ns) {
    return ns > 0 ? arena_printf(arena, "%s%s", mark, format_duration(ns).text) : "-";
}

static void add_line_rows(struct view *view, struct section *section) {
    struct arena *arena = view->arena;
    line_list lines = lines_by_site(arena, view->report);
    bool has_before = false, has_place = false;
    LIST_EACH (line, lines)
        has_place |= line->at.site && weight_of_line(line) >= LIGHTEST_LINE;
    for (const struct line_row *line = lines.items; has_place && line < lines.items + lines.count;
         line++) {
        int64_t weight = weight_of_line(line);
        if (weight < LIGHTEST_LINE || weight < weight_of_line(lines.items) / SMALLEST_SHARE_SHOWN ||
            !admit_row(view, section))
            continue;
        bool is_before = line->idle_before_ns > or_zero(line->idle_ns);
        int64_t idle_ns = is_before ? line->idle_before_ns : line->idle_ns;
        has_before |= is_before;
        *LIST_ADD(arena, section->rows) =
            (struct row){FORM_FIGURES, label_of_line(arena, line),
                         .at = line->at.site ? &line->at : NULL, .bar = weight,
                         .cells = {cell(arena, "~", line->gpu_ns), cell(arena, "", line->wait_ns),
                                   cell(arena, is_before ? "* ~" : "~", idle_ns)}};
    }
    if (has_before)
        LIST_ADD(arena, section->remarks)->text = "* idle until this line gave it work";
}

static void add_devices(struct view *view, struct section *section) {
    enum { MOST_DEVICES = 4 };
    size_t count = 0;
    LIST_EACH (device, view->report->devices) {
        if (device->busy_ns < 0 || device->idle_ns < 0 || count++ >= MOST_DEVICES)
            continue;
        LIST_ADD(view->arena, section->remarks)->text = arena_printf(
            view->arena,
            "device %lld was busy for ~%s and idle for ~%s, between its first and last work",
            (long long)or_zero(device->index), format_duration(device->busy_ns).text,
            format_duration(device->idle_ns).text);
    }
    if (view->report->processes.count > 1 && section->rows.count)
        LIST_ADD(view->arena, section->remarks)->text =
            "Each line's times are summed over the processes.";
}

void add_lines(struct view *view) {
    struct arena *arena = view->arena;
    int busy = busy_percent(view->report);
    const char *title =
        busy < 0 ? "Time by line" : arena_printf(arena, "Time by line, GPU busy ~%d%%", busy);
    struct section *lines = add_section(view, "lines", title, SECTION_PLAIN);
    lines->table = &line_table;
    add_line_rows(view, lines);
    add_devices(view, lines);
    struct section *ranges = add_section(view, "ranges", "Time by range", SECTION_PLAIN);
    ranges->table = &range_table;
    LIST_EACH (range, view->report->ranges)
        if (admit_row(view, ranges))
            *LIST_ADD(arena, ranges->rows) = (struct row){
                FORM_FIGURES, range->name ? range->name : "?",
                .bar = range->gpu_ns > range->host_ns ? range->gpu_ns : range->host_ns,
                .cells = {arena_text(arena, format_count(or_zero(range->count)).text),
                          cell(arena, "", range->host_ns),
                          arena_text(arena, format_count(or_zero(range->launches)).text),
                          cell(arena, "~", range->gpu_ns)}};
}
