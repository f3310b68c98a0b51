/* Faults, errors, leaks, growth, advice, and what a snapshot found going on. */
#include "formats/html/markup.h"
#include "formats/views.h"
#include "report/summary.h"

static void add_repeats(const struct writer *writer, int64_t count) {
    if (count > 1)
        MARKUP(writer, ", {} times", as_count(writer, count));
}

static void add_related(const struct writer *writer, related_list rows) {
    struct arena *arena = writer->out->arena;
    LIST_EACH (row, rows) {
        const char *label = arena_printf(arena, "%s at", shown(writer, row->role));
        if (same_text(row->role, "holder"))
            label = arena_printf(arena, "%s held by %s at", as_bytes(writer, row->bytes),
                                 row->via ? row->via : "the program");
        add_location(writer, label, &row->at);
    }
}

static void add_launch(const struct writer *writer, const void *row) {
    const struct launch_row *launch = row;
    MARKUP(writer, "<div class=\"row\"><p><code>{}</code>",
           kernel_title(writer, launch->kernel, NAME_WIDTH));
    add_repeats(writer, launch->count);
    MARKUP(writer, " on {}</p>\n", launch->stream);
    if (launch->at.site)
        add_location(writer, "launched at", &launch->at);
    MARKUP(writer, "</div>\n");
}

static void add_fault(const struct writer *writer, const void *row) {
    const struct fault_row *fault = row;
    MARKUP(writer, "<div class=\"row\"><p><b>{}</b>", describe_fault(writer, fault));
    add_processes(writer, fault->processes);
    MARKUP(writer, "</p>\n");
    if (fault->message)
        MARKUP(writer, "<p>CUDA says: {}</p>\n", fault->message);
    if (fault->certain) {
        add_location(writer, "launched at", &fault->at);
    } else if (fault->suspects.count) {
        MARKUP(writer, "<p>Suspects, which were not known to have finished:</p>\n");
        ADD_ROWS(writer, fault->suspects, add_launch);
        if (fault->suspects_omitted > 0)
            MARKUP(writer, "<p class=\"quiet\">and {} earlier launches</p>\n",
                   as_count(writer, fault->suspects_omitted));
    }
    const char *label =
        arena_printf(writer->out->arena, "first seen by %s at", shown(writer, fault->seen_by));
    LIST_EACH (related, fault->related)
        add_location(writer, label, &related->at);
    MARKUP(writer, "</div>\n");
}

static void add_error(const struct writer *writer, const void *row) {
    const struct error_row *error = row;
    MARKUP(writer, "<div class=\"row\"><p><b>{}: {} ({})</b>", error->call,
           error->name ? error->name : "error", as_integer(writer, error->code));
    add_repeats(writer, error->count);
    if (error->first && writer->report->errors.count > 1)
        MARKUP(writer, " <span class=\"tag alarm\">the first error</span>");
    add_processes(writer, error->processes);
    MARKUP(writer, "</p>\n");
    if (error->explanation)
        MARKUP(writer, "<p>{}</p>\n", error->explanation);
    if (error->message)
        MARKUP(writer, "<p>CUDA says: {}</p>\n", error->message);
    if (error->retries_succeeded > 0) {
        MARKUP(writer, "<p>A retry then succeeded");
        add_repeats(writer, error->retries_succeeded);
        MARKUP(writer, ".</p>\n");
    }
    add_location(writer, "at", &error->at);
    add_related(writer, error->related);
    MARKUP(writer, "</div>\n");
}

static void add_source(const struct writer *writer, int64_t device, const char *via) {
    if (writer->report->devices.count > 1 && device != UNKNOWN)
        MARKUP(writer, " on device {}", as_integer(writer, device));
    if (via)
        MARKUP(writer, ", via {}", via);
}

void add_blocks(const struct writer *writer, const void *row) {
    const struct leak_row *leak = row;
    MARKUP(writer, "<div class=\"row\"><p><b>{}</b>",
           describe_amount(writer, leak->kind, leak->bytes, leak->count));
    add_source(writer, leak->until ? leak->device : UNKNOWN, describe_via(writer, leak));
    if (same_text(leak->until, "reset"))
        MARKUP(writer, ", until a reset");
    if (leak->until)
        add_processes(writer, leak->processes);
    MARKUP(writer, "</p>\n");
    add_location(writer, "at", &leak->at);
    MARKUP(writer, "</div>\n");
}

static void add_growth(const struct writer *writer, const void *row) {
    const struct growth_row *growth = row;
    MARKUP(writer, "<div class=\"row\"><p><b>{}</b>", describe_growth(writer, growth));
    add_source(writer, growth->device, growth->via);
    add_processes(writer, growth->processes);
    MARKUP(writer, "</p>\n");
    add_location(writer, "at", &growth->at);
    MARKUP(writer, "</div>\n");
}

static void add_thread(const struct writer *writer, const void *row) {
    const struct thread_row *thread = row;
    MARKUP(writer, "<div class=\"row\"><p>Thread {} has been in <b>{}</b> for {}",
           as_integer(writer, thread->thread), thread->call,
           as_duration(writer, thread->inside_ns));
    add_processes(writer, thread->processes);
    MARKUP(writer, "</p></div>\n");
}

static void add_finding(const struct writer *writer, const void *row) {
    const struct finding_row *finding = row;
    MARKUP(writer, "<div class=\"row\"><p><b>{}</b>: {} in {} call{} of {}", finding->rule,
           as_duration(writer, finding->host_ns), as_count(writer, finding->count),
           plural(finding->count), finding->call);
    add_processes(writer, finding->processes);
    MARKUP(writer, "</p><p>{}</p>\n", finding->remedy);
    add_location(writer, "at", &finding->at);
    MARKUP(writer, "</div>\n");
}

static void add_section(const struct writer *writer, const char *id, const char *title,
                        const void *rows, size_t count, size_t row_size, row_writer *write_row) {
    if (count == 0)
        return;
    open_section(writer, id, title);
    add_rows(writer, rows, count, row_size, write_row);
    close_section(writer);
}
#define SECTION(id, title, list, write_row) \
    add_section(writer, id, title, (list).items, (list).count, sizeof *(list).items, write_row)

void add_problems(const struct writer *writer) {
    const struct report *report = writer->report;
    leak_list leaked = {0}, live = {0}, ownerless = {0};
    LIST_EACH (leak, report->leaks) {
        leak_list *rows = is_programs_leak(leak) ? &leaked : &live;
        if (same_text(leak->owner, "program"))
            *LIST_ADD(writer->out->arena, *rows) = *leak;
        else if (has_no_owner(leak))
            *LIST_ADD(writer->out->arena, ownerless) = *leak;
    }
    SECTION("faults", "Kernel faults", report->faults, add_fault);
    SECTION("errors", "Errors", report->errors, add_error);
    SECTION("threads", "Inside CUDA now", report->threads, add_thread);
    SECTION("launches", "Last launches, newest first", report->last_launches, add_launch);
    SECTION("leaks", "Leaks", leaked, add_blocks);
    SECTION("growth", "Growth", report->growth, add_growth);
    SECTION("live", "Live now", live, add_blocks);
    SECTION("ownerless", "Not freed, owner unknown", ownerless, add_blocks);
}

void add_advice(const struct writer *writer) {
    SECTION("advice", "Advice", writer->report->findings, add_finding);
}
