/* After the command: merging its processes' reports, and putting the result where it was asked. */
#include "base/files.h"
#include "formats/formats.h"
#include "load/load.h"
#include "report/json.h"
#include "report/text.h"
#include "run/run.h"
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

static void copy_report(const struct report *report, void *context) {
    struct copier *copier = context;
    const struct process_row *process = report->process;
    char path[PATH_SIZE];
    if (!process)
        return;
    int64_t pid = or_zero(process->pid);
    const char *problem = expand_path_for(copier->pattern, path, pid, process->rank, process->host);
    while (!problem && (*arena_map_at(copier->arena, &copier->taken, path, strlen(path)))++)
        problem = add_suffix(path, "", pid) ? NULL : strerror(errno);
    if (problem) {
        say("cannot write %s: %s", copier->pattern, problem);
        ++*copier->failures;
        return;
    }
    struct arena scratch = {0};
    struct text json = {.arena = &scratch};
    report_write_json(&json, report);
    *copier->failures += !save_text(path, &json);
    arena_release(&scratch);
}

/* The pattern is expanded as the shim's are, since a launcher may have started this command once
 * per rank. */
static bool save_as(const char *pattern, const struct text *text) {
    char path[PATH_SIZE];
    if (choose_path(pattern, "", path) &&
        write_file(path, text->data, text->length, (struct writing){0}))
        return true;
    say("cannot write %s: %s", pattern, strerror(errno));
    return false;
}

static bool publish_text(struct arena *arena, const struct report *report,
                         const struct options *wanted) {
    struct text text = {.arena = arena};
    bool to_file = wanted->log[0] && !is_per_process(wanted->log);
    report_write_text(&text, report, (size_t)wanted->rows, !to_file && wants_colour(STDERR_FILENO));
    if (to_file && save_as(wanted->log, &text))
        return true;
    fputs(text.data, stderr);
    return !to_file;
}

struct results publish_results(struct arena *arena, const struct job *job, const char *html) {
    const struct options *wanted = job->wanted;
    struct results results = {0};
    struct copier copier = {.arena = arena, .pattern = wanted->json, .failures = &results.failures};
    bool copies = is_per_process(wanted->json);
    text_list paths = {0};
    rank_ranges excused = {0};
    if (!list_reports(arena, job->folder, &paths, &excused)) {
        say("cannot read the reports in %s: %s", job->folder, strerror(errno));
        results.failures++;
    }
    struct report *report = load_files(
        arena, paths, (struct loading){&results.failures, copies ? copy_report : NULL, &copier});
    if (!report)
        return results;
    judge_job(arena, report, job, excused);
    results.report = report;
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
