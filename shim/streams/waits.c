#include "streams/waits.h"

#include "base/heap.h"
#include "gpu/capture.h"
#include "streams/streams.h"

/* The driver reuses handles, and a record is reused with them. */
DETAIL_TABLE(recorded_events, "CUDA events");

struct recorded_event {
    CUevent handle;
    struct lock lock;
    atomic_uint version; /* changes with the point */
    struct stream_point point;
};

static PER_PROCESS atomic_bool events_are_distrusted;

static struct recorded_event *find_event(CUevent event) {
    return intern_find(&recorded_events, &event, sizeof(void *));
}

static void set_point(struct recorded_event *event, struct stream_point point) {
    if (!event)
        return;
    lock_take(&event->lock);
    event->point = point;
    event->version++;
    lock_release(&event->lock);
}

void waits_forget_event(CUevent event) {
    set_point(find_event(event), (struct stream_point){0});
}

void waits_distrust_events(void) {
    events_are_distrusted = true;
}

struct stream_point waits_begin_record(const struct call *call, CUevent event, CUstream stream) {
    waits_forget_event(event);
    return capture_takes(stream) ? (struct stream_point){0} : stream_now(call, stream);
}

void waits_end_record(CUevent event, struct stream_point point) {
    if (!history_has_reached(point))
        set_point(intern(&recorded_events, &event, sizeof(void *), sizeof(struct recorded_event)),
                  point);
}

struct awaited waits_for_event(CUevent handle) {
    struct recorded_event *event = find_event(handle);
    if (!event)
        return (struct awaited){0};
    lock_take(&event->lock);
    struct awaited awaited = {event->point, event, event->version};
    lock_release(&event->lock);
    return awaited;
}

/* If another thread has recorded the event meanwhile, the call may have waited for either point. */
static struct stream_point certain_point(const struct awaited *awaited) {
    bool is_doubtful = awaited->event &&
                       (awaited->event->version != awaited->event_version || events_are_distrusted);
    return is_doubtful ? (struct stream_point){0} : awaited->point;
}

void waits_add_to_stream(const struct call *call, CUstream stream, const struct awaited *awaited) {
    struct stream_point source = certain_point(awaited);
    if (history_has_reached(source) || capture_takes(stream))
        return;
    struct stream_history *history = history_at(stream_key_of(call, stream));
    if (history)
        history_add_ordering(history, source);
}

static bool make_room(struct awaited_streams *own) {
    size_t capacity = own->capacity ? 2 * own->capacity : 8, size = sizeof *own->points;
    struct stream_point *points = heap_alloc(capacity * size);
    if (!points)
        return false;
    if (own->count)
        memcpy(points, own->points, own->count * size);
    heap_free(own->points, own->capacity * size);
    *own = (struct awaited_streams){points, own->count, capacity};
    return true;
}

static void list_streams(struct awaited_streams *own, const struct context *context) {
    INTERN_EACH (struct stream_history, history, history_table) {
        struct stream_point point = history_now(history);
        point.generation = 0;
        const struct context *its = LOAD(history->context);
        /* A stream that has had no work has no context yet, which matters only if there are
         * several. */
        if ((its ? its == context : !contexts_are_several()) && !history_has_reached(point) &&
            (own->count < own->capacity || make_room(own)))
            own->points[own->count++] = point;
    }
}

struct awaited waits_begin(struct awaited_streams *own, const struct call *call,
                           struct host_wait wait) {
    own->count = 0;
    if (wait.context)
        list_streams(own, wait.context);
    if (wait.event)
        return waits_for_event(wait.event);
    return wait.stream ? (struct awaited){.point = stream_now(call, wait.stream)}
                       : (struct awaited){0};
}

void waits_end(struct awaited_streams *own, const struct awaited *awaited) {
    history_finish(certain_point(awaited));
    while (own->count > 0)
        history_finish(own->points[--own->count]);
}
