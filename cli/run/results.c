#include "run/results.h"

#include "formats/html/page.h"
#include "load/load.h"
#include "report/json.h"
#include "report/text/writer.h"
#include "terminal/output.h"
#include "terminal/terminal.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct copier {
    struct arena *arena;
    const char *pattern;
    struct arena_map taken;
    size_t *failures;
};

/* The pattern with the process's own values, where the shim would have put its own. */
static const char *pattern_for(struct arena *arena, const char *pattern,
                               const struct process_row *process) {
    struct text out = {.arena = arena};
    for (const char *at = pattern; *at; at++) {
        if (at[0] != '%' || !at[1])
            text_add_bytes(&out, at, 1);
        else if (*++at == 'h')
            text_add(&out, process->host ? process->host : "");
        else if (*at == 'p' || *at == 'r')
            text_printf(&out, "%lld",
                        (long long)or_zero(*at == 'p' ? process->pid : process->rank));
        else
            text_add_bytes(&out, at - 1, 2);
    }
    return out.data;
}

static const char *with_suffix(struct arena *arena, const char *path, int64_t number) {
    const char *name = base_name(path), *extension = strrchr(name, '.');
    extension = extension && extension != name ? extension : name + strlen(name);
    return arena_printf(arena, "%.*s.%lld%s", (int)(extension - path), path, (long long)number,
                        extension);
}

static void copy_report(const struct report *report, void *context) {
    struct copier *copier = context;
    char expanded[PATH_SIZE];
    if (!report->process)
        return;
    const char *problem =
        expand_path(pattern_for(copier->arena, copier->pattern, report->process), expanded);
    if (problem) {
        say("cannot write %s: %s", copier->pattern, problem);
        ++*copier->failures;
        return;
    }
    const char *path = expanded;
    while ((*arena_map_at(copier->arena, &copier->taken, path, strlen(path)))++)
        path = with_suffix(copier->arena, path, or_zero(report->process->pid));
    struct arena scratch = {0};
    struct text json = {.arena = &scratch};
    memcpy(scratch.out_of_memory, copier->arena->out_of_memory, sizeof scratch.out_of_memory);
    report_write_json(&json, report);
    *copier->failures += !save_text(path, &json);
    arena_release(&scratch);
}

/* Named as the shim names files, since a launcher may have started this command once per rank. */
static bool save_as(const char *pattern, const struct text *text) {
    static const char in_no_file[] = "\1";
    struct output_file file = {0};
    if (output_file_write(&file, pattern, in_no_file, text->data, text->length))
        return true;
    say("cannot write %s: %s", pattern, strerror(errno));
    return false;
}

static bool publish_text(struct arena *arena, const struct report *report,
                         const struct options *wanted) {
    struct text text = {.arena = arena};
    struct text_style style = {.most_rows = (size_t)wanted->rows};
    bool to_file = wanted->log[0] && !is_per_process(wanted->log);
    style.colour = !to_file && wants_colour(STDERR_FILENO);
    report_write_text(&text, report, style);
    if (to_file && save_as(wanted->log, &text))
        return true;
    fputs(text.data, stderr);
    return !to_file;
}

struct results publish_results(struct arena *arena, const char *folder,
                               const struct options *wanted, const char *html) {
    struct results results = {0};
    struct copier copier = {.arena = arena, .pattern = wanted->json, .failures = &results.failures};
    bool copies = is_per_process(wanted->json);
    text_list paths = {0};
    if (!list_reports(arena, folder, &paths)) {
        say("cannot read the reports in %s: %s", folder, strerror(errno));
        results.failures++;
    }
    results.report = load_files(
        arena, paths, (struct loading){&results.failures, copies ? copy_report : NULL, &copier});
    if (!results.report)
        return results;
    if (wanted->json[0] && !copies) {
        struct text json = {.arena = arena};
        report_write_json(&json, results.report);
        results.failures += !save_as(wanted->json, &json);
    }
    if (html) {
        struct text page = {.arena = arena};
        report_write_html(&page, results.report,
                          wanted->rows > PAGE_ROWS ? (size_t)wanted->rows : PAGE_ROWS);
        results.failures += !save_as(html, &page);
    }
    results.failures += !publish_text(arena, results.report, wanted);
    return results;
}
