/* What waits for what: CUDA events, the streams that wait for them, and the host's own waits. */
#pragma once

#include "record/call.h"
#include "record/events.h"
#include "streams/history.h"

/* Bracket the program's recording of an event; call the second only if it succeeded. */
struct stream_point waits_begin_record(const struct call *call, CUevent event, CUstream stream);
void waits_end_record(CUevent event, struct stream_point point);
void waits_forget_event(CUevent event);
/* From now on an event may be recorded unseen, by a graph or another process, so none tells what
 * has finished. */
void waits_distrust_events(void);

/* What a call waits for, as it was before the call. */
struct awaited {
    struct stream_point point;
    const struct recorded_event *event;
    unsigned event_version;
};
struct awaited waits_for_event(CUevent event);

/* After the stream was made to wait. */
void waits_add_to_stream(const struct call *call, CUstream stream, const struct awaited *awaited);

/* A thread's list of the streams that its wait for a whole context covers. */
struct awaited_streams {
    struct stream_point *points;
    size_t count, capacity;
};

/* Bracket a wait of the host's; call the second only if it succeeded. */
struct awaited waits_begin(struct awaited_streams *own, const struct call *call,
                           struct host_wait wait);
void waits_end(struct awaited_streams *own, const struct awaited *awaited);
