#include "timing/reading.h"

#include "base/heap.h"
#include "gpu/capture.h"
#include "gpu/driver.h"

static bool same_stream(const struct timed_call *a, const struct timed_call *b) {
    return a->stream == b->stream && a->context == b->context &&
           (a->stream != CU_STREAM_PER_THREAD || a->thread == b->thread);
}

static struct backlog *backlog_of(const struct backlogs *all, const struct timed_call *call) {
    struct backlog *backlog = all->first;
    while (backlog && !same_stream(&backlog->oldest->call, call))
        backlog = backlog->next;
    return backlog;
}

bool backlogs_have_room(const struct backlogs *all, const struct timed_call *call) {
    const struct backlog *backlog = backlog_of(all, call);
    return !backlog || backlog->count < MOST_UNREAD_ON_A_STREAM;
}

bool backlogs_add(struct backlogs *all, struct reading *reading) {
    struct backlog *backlog = backlog_of(all, &reading->call);
    if (!backlog && (backlog = all->spare ? all->spare : heap_alloc(sizeof *backlog))) {
        all->spare = backlog->next;
        *backlog = (struct backlog){.next = all->first};
        all->first = backlog;
    }
    if (!backlog || backlog->count == MOST_UNREAD_ON_A_STREAM)
        return false;
    reading->next = NULL;
    *(backlog->count++ ? &backlog->newest->next : &backlog->oldest) = reading;
    backlog->newest = reading;
    return true;
}

void backlogs_drain(struct backlogs *all, bool (*take)(struct reading *, void *), void *argument) {
    for (struct backlog **link = &all->first, *backlog; (backlog = *link);) {
        struct reading *next = backlog->oldest->next;
        if (!take(backlog->oldest, argument)) {
            link = &backlog->next;
        } else if (--backlog->count > 0) {
            backlog->oldest = next;
        } else {
            *link = backlog->next;
            backlog->next = all->spare;
            all->spare = backlog;
        }
    }
}

bool reading_make_events(struct reading *reading, unsigned flags) {
    if (reading_has_lost_its_events(reading))
        reading->start = reading->end = NULL;
    reading->context_age = reading->call.context->age;
    if (!reading->end && context_enter(reading->call.context)) {
        if ((!reading->start && !DRIVER_OK(cuEventCreate, &reading->start, flags)) ||
            !DRIVER_OK(cuEventCreate, &reading->end, flags))
            reading->end = NULL;
        context_leave();
    }
    return reading->end != NULL;
}

bool reading_record_end(struct reading *reading) {
    struct timed_call *call = &reading->call;
    if (reading_has_lost_its_events(reading) || !capture_forbid_again(call->stream))
        return false;
    call->given = history_now(call->given.history);
    bool recorded = DRIVER_OK(cuEventRecord, reading->end, call->stream);
    capture_permit();
    return recorded;
}
