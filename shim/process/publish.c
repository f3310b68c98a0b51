/* Writes this process's report wherever the options say. Makes no CUDA call and calls no malloc,
 * so it also works during exit and inside a signal handler. */
#include "base/lock.h"
#include "base/options.h"
#include "observers/timeline_file.h"
#include "process/endings.h"
#include "report/json.h"
#include "report/text.h"
#include "support/console.h"
#include "support/output_file.h"
#include "support/own_stack.h"

#include <errno.h>

static PER_PROCESS struct lock publishing;
static PER_PROCESS struct output_file log_file, json_file, last_resort_file;

static const char OUT_OF_MEMORY[] = "cudatrace: out of memory, so there is no report.\n";

struct job {
    const struct ending *ending;
    enum publication result;
};

static bool save(struct output_file *file, const char *pattern, const char *mark,
                 const struct text *text) {
    if (output_file_write(file, pattern, mark, text->data, text->length))
        return true;
    console_warn("cannot write %s: %s. The report goes to standard error instead.",
                 file->path[0] ? file->path : pattern, error_text(errno));
    return false;
}

static void show(const struct text *text, const char *mark) {
    if (!console_write(text->data, text->length) && !json_file.claimed && !log_file.claimed)
        output_file_write(&last_resort_file, "cudatrace.%p.log", mark, text->data, text->length);
}

static void write_all_forms(struct arena *arena, void *argument) {
    struct job *job = argument;
    const struct report *report = report_collect(arena, job->ending);
    struct text text = {.arena = arena}, json = {.arena = arena};

    report_write_text(&text, report, (size_t)options.rows, false);

    if (options.json[0]) {
        const char *mark = arena_printf(arena, "\"%s\"", report->run);
        report_write_json(&json, report);
        if (!save(&json_file, options.json, mark, &json))
            show(&json, mark);
    }
    const char *mark = arena_printf(arena, "  - Run %s.\n", report->run);
    if (options.log[0])
        text_add(&text, mark);
    /* Routine snapshots go to the terminal only if they have nowhere else to go. */
    bool kept_elsewhere = options.log[0] ? save(&log_file, options.log, mark, &text)
                                         : job->ending->routine && options.json[0];
    if (!kept_elsewhere)
        show(&text, mark);
    job->result = same_text(report->verdict, "problems") ? PUBLISHED_PROBLEMS : PUBLISHED;
}

static void write_one_failure(struct arena *arena, void *argument) {
    struct job *job = argument;
    const struct report *report = report_collect(arena, job->ending);
    struct text text = {.arena = arena};
    job->result = report->errors.count || report->faults.count ? PUBLISHED_PROBLEMS : PUBLISHED;
    if (job->result == PUBLISHED_PROBLEMS) {
        report_write_failure(&text, report, (size_t)options.rows);
        console_write(text.data, text.length);
    }
}

enum publication report_publish(const struct ending *ending) {
    static PER_PROCESS bool ended;
    int saved_errno = errno;
    struct job job = {.ending = ending};
    if (!lock_within(&publishing, 10 * SECOND))
        return NOT_PUBLISHED;
    if (!ended) {
        timeline_file_flush();
        run_on_own_stack(
            ending->only_failure || ending->only_fault ? write_one_failure : write_all_forms, &job);
        if (job.result == NOT_PUBLISHED)
            console_write(OUT_OF_MEMORY, strlen(OUT_OF_MEMORY));
        ended = ending->how != STILL_RUNNING && ending->how != ENDED_BY_EXEC;
    }
    lock_release(&publishing);
    errno = saved_errno;
    return job.result;
}
