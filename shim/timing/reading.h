/* What the two ways of timing work share: markers.c and polling.c. */
#pragma once

#include "base/clock.h"
#include "record/threads.h"
#include "record/work.h"
#include "streams/history.h"

/* A call that takes longer has done more than queue its work. */
#define QUICK_CALL (50 * MICROSECOND)

enum { MOST_UNREAD_ON_A_STREAM = 4096 };

/* A reading, with an estimate of when the work began by the host's clock. */
struct placed_reading {
    const struct timed_call *call;
    const struct thread *thread;
    const struct context *context;
    int64_t start_ns, gpu_ns;
};
typedef void placed_listener(const struct placed_reading *);

/* Hears of timed work whose first event has passed, and whose second has not. */
typedef void running_listener(const struct timed_call *);

struct timed_call {
    struct work *work;
    const struct thread *thread;
    struct context *context;
    CUstream stream;
    struct stream_point given; /* before the second event, once that is recorded */
    unsigned one_in;
    bool may_block;     /* the call can do its work before it returns, as copies do */
    bool beside_others; /* other streams were busy, so the work may have to wait for its turn */
    placed_listener *on_placed; /* may be NULL */
};

static inline void reading_place(const struct timed_call *call, int64_t start_ns, int64_t gpu_ns) {
    call->on_placed(&(struct placed_reading){call, call->thread, call->context, start_ns, gpu_ns});
}

/* The start of each way's own record of a call, until it has been read. */
struct reading {
    struct reading *next;
    struct timed_call call;
    unsigned context_age; /* its events went with the context, if that has another age by now */
    CUevent start, end;
};

/* One stream's readings. They end in their order, so only the oldest is ever asked about. */
struct backlog {
    struct backlog *next;
    struct reading *oldest, *newest;
    size_t count;
};

struct backlogs {
    struct backlog *first, *spare;
};

/* False if the reading's stream has too many. */
bool backlogs_have_room(const struct backlogs *all, const struct timed_call *call);
/* False for that reason, or if memory has run out. */
bool backlogs_add(struct backlogs *all, struct reading *reading);
/* Offers each stream's readings, oldest first, until `take` leaves one. */
void backlogs_drain(struct backlogs *all, bool (*take)(struct reading *, void *), void *argument);

/* Gives the reading its two events, in its call's context, unless it has them. */
bool reading_make_events(struct reading *reading, unsigned flags);

/* The caller is inside the context's guard. */
bool reading_record_end(struct reading *reading);

static inline bool reading_has_lost_its_events(const struct reading *reading) {
    return reading->context_age != reading->call.context->age;
}
