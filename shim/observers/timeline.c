#include "observers/timeline.h"

#include "base/lock.h"
#include "base/options.h"
#include "observers/label.h"
#include "observers/timeline_file.h"
#include "record/ledger.h"
#include "support/process.h"
#include "table/table.h"

PER_PROCESS bool timeline_is_on;

DETAIL_TABLE(stream_tracks, "streams on the timeline");

struct stream_track {
    struct stream_track_key {
        CUstream stream;
        const struct context *context;
        const struct thread *thread; /* for its own default stream only */
    } key;
    int64_t number;
    int64_t last_start_ns, last_end_ns;
};

static PER_PROCESS struct lock lock;

void timeline_start(void) {
    timeline_is_on = options.timeline[0] && timeline_file_open();
}

static void add_memory_counters(int64_t time_ns) {
    INTERN_EACH (struct device, device, device_table) {
        ledger_lock_unsettled();
        int64_t bytes = device->live_bytes;
        bool changed = bytes != device->bytes_on_timeline;
        device->bytes_on_timeline = bytes;
        ledger_unlock();
        char name[48];
        snprintf(name, sizeof name, "device %lld memory", (long long)device->index);
        if (changed)
            timeline_file_add(&(struct trace_event){TRACE_COUNTER, process.pid, name,
                                                    .start_ns = time_ns, .bytes = bytes});
    }
}

void timeline_add_call(const struct call *call, int status, int64_t host_ns, const char *details) {
    int64_t start_ns = LOAD(call->thread->outermost.start_ns);
    if (timeline_file_problem())
        return;
    timeline_file_add(&(struct trace_event){
        .phase = TRACE_SLICE,
        .track = LOAD(call->thread->id),
        .category = "call",
        .name = source_name(function_symbol(call->function)).text,
        .details = details,
        .start_ns = start_ns,
        .duration_ns = host_ns,
        .status = status,
    });
    add_memory_counters(start_ns + host_ns);
}

static void name_track(struct stream_track *track) {
    /* Above the largest thread id that Linux gives. */
    enum { FIRST_STREAM_TRACK = 1 << 23 };
    static PER_PROCESS int64_t count;
    char name[96];
    int device = context_device(track->key.context);
    track->number = FIRST_STREAM_TRACK + count++;
    if (track->key.stream == CU_STREAM_LEGACY)
        snprintf(name, sizeof name, "GPU %d default stream", device);
    else if (track->key.thread)
        snprintf(name, sizeof name, "GPU %d stream of thread %d", device,
                 LOAD(track->key.thread->id));
    else
        snprintf(name, sizeof name, "GPU %d stream %p", device, (void *)track->key.stream);
    timeline_file_add(
        &(struct trace_event){TRACE_NAMING, track->number, "thread_name", .details = name});
}

static const char *title_of(const struct work *work) {
    if (work->key.type == WORK_KERNEL)
        return kernel_label(work->key.subject);
    if (work->key.type == WORK_COPY)
        return work->key.subject;
    return work->key.type == WORK_MEMSET ? "memset" : "graph";
}

void timeline_add_work(const struct placed_reading *reading) {
    CUstream stream = reading->call->stream;
    struct stream_track_key key = {stream, reading->context,
                                   stream == CU_STREAM_PER_THREAD ? reading->thread : NULL};
    struct trace_event slice = {TRACE_SLICE, .category = "gpu",
                                .name = title_of(reading->call->work),
                                .start_ns = reading->start_ns, .duration_ns = reading->gpu_ns};
    lock_take(&lock);
    struct stream_track *track = intern(&stream_tracks, &key, sizeof key, sizeof *track);
    if (track) {
        if (track->number == 0)
            name_track(track);
        /* Starts are estimates, and viewers drop a slice that overlaps another. */
        if (slice.start_ns < track->last_end_ns &&
            slice.start_ns + slice.duration_ns > track->last_start_ns)
            slice.start_ns = track->last_end_ns;
        track->last_start_ns = slice.start_ns;
        track->last_end_ns = slice.start_ns + slice.duration_ns;
        slice.track = track->number;
        timeline_file_add(&slice);
    }
    lock_release(&lock);
}
