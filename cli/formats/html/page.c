/* The verdict first, then the sections in the order of the text report. */
#include "formats/html/page.h"

#include "formats/html/markup.h"

extern const char page_style[];

/* Its first two lines are the title and the verdict. */
static text_list text_report_lines(const struct writer *writer) {
    struct text text = {.arena = writer->out->arena};
    text_list lines = {0};
    report_write_text(&text, writer->report, (struct text_style){.most_rows = 10});
    for (char *rest = text.data; rest && *rest;)
        *LIST_ADD(text.arena, lines) = strsep(&rest, "\n");
    return lines;
}

static void add_head(const struct writer *writer, const char *title) {
    MARKUP(writer,
           "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
           "<meta http-equiv=\"Content-Security-Policy\" "
           "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
           "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
           "<title>{}</title>\n<style>\n",
           title);
    text_add(writer->out, page_style);
    MARKUP(writer, "</style></head><body>\n");
}

static void add_verdict(const struct writer *writer, const char *title, const char *verdict) {
    const struct report *report = writer->report;
    bool grows = same_text(report->verdict, "clean") && report->growth.count;
    MARKUP(writer, "<header class=\"{}\"><h1>{}</h1><p>{}</p>\n",
           grows ? "growing" : report->verdict, verdict, title);
    LIST_EACH (note, report->notes) {
        if (!same_text(note->kind, "crash"))
            continue;
        MARKUP(writer, "<p class=\"crash\">{}", note->text);
        add_processes(writer, note->processes);
        MARKUP(writer, "</p>\n");
    }
    MARKUP(writer, "</header>\n");
}

static void add_note(const struct writer *writer, const void *row) {
    const struct note_row *note = row;
    MARKUP(writer, "<p class=\"note\">");
    if (same_text(note->kind, "blind-spot"))
        MARKUP(writer, "<b class=\"warning\">Not seen.</b> ");
    MARKUP(writer, "{}", note->text);
    add_processes(writer, note->processes);
    MARKUP(writer, "</p>\n");
}

static void add_suppression(const struct writer *writer, const struct suppression_row *rule) {
    MARKUP(writer, "<p class=\"note\">Suppressed by <code>{}:{}</code>: {}", rule->type,
           rule->pattern, as_count(writer, rule->count));
    if (rule->bytes > 0)
        MARKUP(writer, ", {}", as_bytes(writer, rule->bytes));
    MARKUP(writer, ".</p>\n");
}

static int blind_spots_first(const void *left, const void *right) {
    const struct note_row *a = left, *b = right;
    return larger_first(same_text(a->kind, "blind-spot"), same_text(b->kind, "blind-spot"));
}

static void add_notes(const struct writer *writer, text_list text_report) {
    const struct report *report = writer->report;
    LIST(struct note_row) notes = {0};
    LIST_EACH (note, report->notes)
        if (!same_text(note->kind, "crash"))
            *LIST_ADD(writer->out->arena, notes) = *note;
    LIST_SORT(writer->out->arena, notes, blind_spots_first);
    open_section(writer, "notes", "Notes");
    ADD_ROWS(writer, notes, add_note);
    LIST_EACH (rule, report->suppressed)
        if (rule->count > 0)
            add_suppression(writer, rule);
    MARKUP(writer, "<p class=\"note\">Seen through:");
    LIST_EACH (route, report->routes)
        MARKUP(writer, "{} {}", route == report->routes.items ? "" : ",", *route);
    MARKUP(writer, "{}.</p>\n<details><summary>The report as text</summary><pre>",
           report->routes.count ? "" : " nothing");
    LIST_EACH (line, text_report)
        MARKUP(writer, "{}\n", *line);
    MARKUP(writer, "</pre></details>\n");
    close_section(writer);
}

void report_write_html(struct text *out, const struct report *report, size_t most_rows) {
    const struct writer writer = {out, report, {.most_rows = most_rows}};
    text_list lines = text_report_lines(&writer);
    const char *title = lines.count > 1 ? lines.items[0] : "";
    add_head(&writer, title);
    add_verdict(&writer, title, lines.count > 1 ? lines.items[1] : "");
    add_ranks(&writer);
    add_problems(&writer);
    add_advice(&writer);
    add_memory(&writer);
    add_times(&writer);
    add_notes(&writer, lines);
    MARKUP(&writer, "</body></html>\n");
}
