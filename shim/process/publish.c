/* Writes this process's report wherever the options say. Except in hangs/running.c, this calls
 * neither CUDA nor malloc, so it also works during exit and inside a signal handler. */
#include "base/clock.h"
#include "base/lock.h"
#include "base/options.h"
#include "base/run_folder.h"
#include "failures/dump_file.h"
#include "observers/timeline_file.h"
#include "process/endings.h"
#include "process/stamps.h"
#include "report/gate.h"
#include "report/json.h"
#include "report/metrics.h"
#include "report/summary.h"
#include "report/text.h"
#include "support/console.h"
#include "support/output_file.h"
#include "support/own_stack.h"
#include "support/process.h"
#include "support/run.h"

#include <errno.h>

static PER_PROCESS struct lock publishing;
static PER_PROCESS struct output_file log_file, json_file, last_resort_file, file_for_run,
    metrics_file;
static PER_PROCESS struct written_counts written_counts;
static PER_PROCESS atomic_bool ended;

static const char OUT_OF_MEMORY[] = "cudatrace: out of memory, so there is no report.\n";

struct job {
    const struct ending *ending;
    enum publication result;
};

/* Routine snapshots have no fallback, and warn once: a full disk would flood standard error. */
static bool save(struct output_file *file, const char *pattern, const char *tag,
                 const struct text *text, bool has_fallback) {
    if (output_file_write(file, pattern, tag, text->data, text->length))
        return true;
    if (has_fallback || !file->has_failed)
        console_warn("cannot write %s: %s.%s", file->path[0] ? file->path : pattern,
                     error_text(errno),
                     has_fallback ? " The report goes to standard error instead." : "");
    file->has_failed = true;
    return false;
}

/* If standard error is gone, `for_file` is saved instead. */
static void show(const struct text *text, const struct text *for_file, const char *tag) {
    if (!console_write(text->data, text->length) && !json_file.claimed && !log_file.claimed)
        output_file_write(&last_resort_file, "cudatrace.%p.log", tag, for_file->data,
                          for_file->length);
}

static struct text_style screen_style(bool is_full) {
    return (struct text_style){
        .most_rows = (size_t)options.rows,
        .way_to_all = is_full ? NULL : "For all of it, run with CUDATRACE_OPTIONS=detail=full",
        .started_unix_ns = clock_read_ns(CLOCK_REALTIME) - (clock_ns() - process.start_ns)};
}

/* `cudatrace run` gets its copy even from a process that was given other options. */
static void write_json(struct arena *arena, const struct report *report, bool has_fallback) {
    const char *tag = arena_printf(arena, "\"%s\"", report->run);
    struct text json = {.arena = arena};
    char for_run[PATH_SIZE];
    bool is_for_run = run_folder() && run_folder_pattern(run_folder(), for_run);
    bool is_only_for_run = is_for_run && same_text(options.json, for_run);
    if (!options.json[0] && !is_for_run)
        return;
    report_write_json(&json, report);
    bool saved = options.json[0] && save(&json_file, options.json, tag, &json, has_fallback);
    if (options.json[0] && !saved && has_fallback)
        show(&json, &json, tag);
    if (is_for_run && !is_only_for_run)
        saved = output_file_write(&file_for_run, for_run, tag, json.data, json.length);
    if (saved)
        stamp_remove_started();
}

static void write_metrics(struct arena *arena, const struct report *report) {
    const char *tag = arena_printf(arena, "# Run %s.\n", report->run);
    struct text text = {.arena = arena};
    text_add(&text, tag);
    report_write_metrics(&text, report, &written_counts);
    save(&metrics_file, options.metrics, tag, &text, false);
}

static bool meets_the_gate(const struct ending *ending) {
    return options.exitcode != 0 && ending->status == 0 && has_exited(ending);
}

static void write_all_forms(struct arena *arena, void *argument) {
    struct job *job = argument;
    const struct report *report = report_collect(arena, job->ending);
    struct text text = {.arena = arena}, reason = {.arena = arena};
    const struct ending *ending = job->ending;

    report_write_text(&text, report, (struct text_style){.most_rows = (size_t)options.rows});
    write_json(arena, report, !ending->routine && !ending->for_stall);
    if (options.metrics[0])
        write_metrics(arena, report);
    const char *tag = arena_printf(arena, "  - Run %s.\n", report->run);
    if (options.log[0])
        text_add(&text, tag);
    /* A routine snapshot is printed only if the options name no file for it. */
    bool may_print =
        !ending->files_only &&
        !(ending->routine && (options.json[0] || options.log[0] || options.metrics[0]));
    bool is_logged = options.log[0] && save(&log_file, options.log, tag, &text, may_print);
    if (may_print && !is_logged) {
        struct text screen = {.arena = arena};
        report_write_text(&screen, report,
                          screen_style(options.log[0] || wants_full_text(&options)));
        show(&screen, &text, tag);
    }
    if (meets_the_gate(ending))
        explain_gate(&reason, report);
    console_write(reason.data, reason.length);
    job->result = passes_gate(report) ? PUBLISHED : PUBLISHED_FAILING;
}

static void write_one_failure(struct arena *arena, void *argument) {
    struct job *job = argument;
    const struct report *report = report_collect(arena, job->ending);
    struct text text = {.arena = arena};
    job->result = report->errors.count || report->faults.count ? PUBLISHED_FAILING : PUBLISHED;
    if (job->result == PUBLISHED_FAILING) {
        report_write_failure(&text, report, screen_style(true));
        console_write(text.data, text.length);
    }
}

enum publication report_publish(const struct ending *ending) {
    int saved_errno = errno;
    struct job job = {.ending = ending};
    if (!lock_within(&publishing, 10 * SECOND))
        return NOT_PUBLISHED;
    if (ending->question) {
        job.result = run_on_own_stack(span_answer, ending->question) ? PUBLISHED : NOT_PUBLISHED;
    } else if (!ended) {
        timeline_file_flush();
        run_on_own_stack(
            ending->only_failure || ending->only_fault ? write_one_failure : write_all_forms, &job);
        if (job.result == NOT_PUBLISHED && !ending->routine) {
            console_write(OUT_OF_MEMORY, strlen(OUT_OF_MEMORY));
            job.result = meets_the_gate(ending) ? PUBLISHED_FAILING : NOT_PUBLISHED;
        }
        ended = ending->how != ENDING_RUNNING;
    }
    lock_release(&publishing);
    errno = saved_errno;
    return job.result;
}

void report_withdraw(bool was_shown) {
    int saved_errno = errno;
    stamp_started();
    dump_file_resume();
    output_file_withdraw(&json_file);
    output_file_withdraw(&file_for_run);
    output_file_withdraw(&log_file);
    output_file_withdraw(&last_resort_file);
    if (was_shown && !options.log[0])
        console_warn("the exec failed, so the process goes on, and the report above is void.");
    ended = false;
    errno = saved_errno;
}
