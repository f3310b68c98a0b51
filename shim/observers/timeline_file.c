#include "observers/timeline_file.h"

#include "base/lock.h"
#include "base/options.h"
#include "record/session.h"
#include "report/json.h"
#include "support/console.h"
#include "support/intern.h"
#include "support/output_file.h"
#include "support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const char ENDING[] = "\n]}\n";
static const size_t FLUSH_SIZE = 256 * KIB, ROOM_FOR_LAST_WORDS = 512;

static PER_PROCESS struct {
    struct lock lock;
    struct output_file file;
    struct arena arena;
    struct text pending;
    size_t whole_length; /* of `pending`, up to the end of its last event */
    size_t written;      /* without the ending */
    atomic_bool is_open, stopped;
    char problem[256];
} timeline;

const char *timeline_file_problem(void) {
    return timeline.stopped ? timeline.problem : NULL;
}

static void stop(const char *reason) {
    if (!timeline.stopped)
        snprintf(timeline.problem, sizeof timeline.problem,
                 "The timeline stopped %s after CUDA's first use: %s.",
                 format_duration(clock_ns() - session.start_ns).text, reason);
    timeline.stopped = true;
}

static bool write_at(int file, size_t offset, const char *data, size_t length) {
    return lseek(file, (off_t)offset, SEEK_SET) >= 0 && write_quietly(file, data, length) &&
           write_quietly(file, ENDING, strlen(ENDING));
}

/* The file is opened for each flush, since the program may close any descriptor and reuse it. */
static void flush(void) {
    if (timeline.whole_length == 0)
        return;
    int file = open(timeline.file.path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file >= 0 &&
        write_at(file, timeline.written, timeline.pending.data, timeline.whole_length)) {
        timeline.written += timeline.whole_length;
    } else {
        stop(error_text(errno));
        if (file >= 0 && ftruncate(file, (off_t)timeline.written) == 0)
            write_at(file, timeline.written, "", 0);
    }
    if (file >= 0)
        close(file);
    timeline.pending.length = timeline.whole_length = 0;
}

void timeline_file_flush(void) {
    if (!timeline.is_open || !lock_within(&timeline.lock, 200 * MILLISECOND))
        return;
    flush();
    lock_release(&timeline.lock);
}

static void add_time(struct text *out, const char *key, int64_t ns) {
    text_printf(out, ",\"%s\":%lld.%03d", key, (long long)(ns / MICROSECOND),
                (int)(ns % MICROSECOND));
}

static void write_slice(struct text *out, const struct trace_event *slice) {
    add_time(out, "dur", slice->duration_ns);
    text_printf(out, ",\"cat\":\"%s\",\"args\":{", slice->category);
    if (slice->details) {
        text_add(out, "\"details\":");
        json_add_string(out, slice->details);
    }
    if (slice->status)
        text_printf(out, "%s\"status\":%d", slice->details ? "," : "", slice->status);
    text_add(out, "}}");
}

static void write_event(struct text *out, const struct trace_event *event) {
    text_printf(out, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%lld,\"name\":", event->phase,
                process.pid, (long long)event->track);
    json_add_string(out, event->name);
    if (event->phase == TRACE_NAMING) {
        text_add(out, ",\"args\":{\"name\":");
        json_add_string(out, event->details);
        text_add(out, "}}");
        return;
    }
    add_time(out, "ts", event->start_ns);
    if (event->phase == TRACE_SLICE)
        write_slice(out, event);
    else if (event->phase == TRACE_COUNTER)
        text_printf(out, ",\"args\":{\"bytes\":%lld}}", (long long)event->bytes);
    else
        text_add(out, ",\"s\":\"p\"}");
}

static void add_under_lock(struct arena *arena, void *event) {
    static const char last_words[] = "cudatrace: the timeline stops here, at timeline_mb";
    timeline.pending.arena = arena;
    write_event(&timeline.pending, event);
    if (timeline.written + timeline.pending.length + ROOM_FOR_LAST_WORDS >
        (size_t)options.timeline_mb * MIB) {
        char reason[64];
        timeline.pending.length = timeline.whole_length;
        write_event(&timeline.pending, &(struct trace_event){TRACE_INSTANT, process.pid, last_words,
                                                             .start_ns = clock_ns()});
        snprintf(reason, sizeof reason, "it reached timeline_mb=%d", options.timeline_mb);
        stop(reason);
    }
    timeline.whole_length = timeline.pending.length;
    if (timeline.whole_length >= FLUSH_SIZE || timeline.stopped)
        flush();
}

void timeline_file_add(const struct trace_event *event) {
    lock_take(&timeline.lock);
    if (timeline.is_open && !timeline.stopped &&
        !arena_try(&timeline.arena, add_under_lock, (void *)event))
        stop("out of memory");
    lock_release(&timeline.lock);
}

/* Returns what went wrong, or NULL. */
static const char *create_file(void) {
    char tag[64], start[256];
    snprintf(tag, sizeof tag, "\"%s\"", process_run_id().text);
    int length = snprintf(
        start, sizeof start,
        "{\"otherData\":{\"run\":%s},\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
        "{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_sort_index\",\"args\":{\"sort_index\":%d}}%s",
        tag, process.pid, process_rank(), ENDING);
    char path[PATH_SIZE];
    if (!expand_path(options.timeline, path) && path_is_stream(path))
        return "it must be an ordinary file";
    if (!output_file_write(&timeline.file, options.timeline, tag, start, (size_t)length))
        return error_text(errno);
    timeline.written = (size_t)length - strlen(ENDING);
    return NULL;
}

bool timeline_file_open(void) {
    const char *problem = create_file();
    if (problem) {
        console_warn("cannot write the timeline %s: %s", options.timeline, problem);
        return false;
    }
    timeline.is_open = true;
    timeline_file_add(&(struct trace_event){TRACE_NAMING, process.pid, "process_name",
                                            .details = program_invocation_short_name});
    return true;
}
