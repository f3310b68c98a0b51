#include "observers/collectives.h"

#include "base/options.h"
#include "gpu/capture.h"
#include "streams/streams.h"
#include "timing/milestones.h"

static THREAD_LOCAL struct {
    unsigned depth;
    int64_t time_ns; /* of its first call */
    struct communicator *used;
} group;

static bool has_succeeded(int status) {
    return status == 0 || status == NCCL_IN_PROGRESS;
}

static void note_pending(struct communicator *communicator) {
    communicator->seen_pending_ns = 0;
    communicator->pending_since_ns = clock_ns();
}

/* A call that is still in progress has not launched its kernel yet, so its milestone waits. */
static void note_launch(const struct call *call, struct communicator *communicator, CUstream stream,
                        int status) {
    if (!options.stall)
        return;
    if (status == NCCL_IN_PROGRESS) {
        communicator->pending_stream = history_at(stream_key_of(call, stream));
        note_pending(communicator);
    } else {
        milestone_place(&communicator->milestones, stream);
    }
}

/* DistributedDataParallel reduces in the backward pass, on a thread that runs no Python. */
static struct operation operation_of(const struct call *call, struct payload payload) {
    return (struct operation){call->function, call_detail_stack(call), payload,
                              .time_ns = call_time(call) + session.start_ns};
}

struct communicator *collectives_joining(const struct call *call, struct membership membership) {
    struct communicator *parent = communicator_of(membership.parent);
    struct operation operation = operation_of(call, NO_PAYLOAD);
    if (membership.parent && !parent)
        return NULL;
    /* A split counts as a collective of the parent, since all the parent's ranks must call it. */
    if (parent && membership.is_split) {
        parent->splits++;
        communicator_count(parent, &(struct exchange){.type = EXCHANGE_COLLECTIVE}, operation,
                           LOAD(call->thread->id), 1);
    }
    membership.parent = parent ? parent->serial : 0;
    return membership.is_left_out ? NULL : communicator_add(membership, parent, operation);
}

void collectives_joined(struct communicator *communicator, void *const *output, int status) {
    bool succeeded = has_succeeded(status);
    if (communicator && status == NCCL_IN_PROGRESS && options.stall)
        note_pending(communicator);
    bool has_handle = succeeded && output && *output;
    if (has_handle)
        communicator_bind((uintptr_t)*output, communicator);
    if (communicator && !succeeded)
        communicator_end(communicator, false);
    else if (communicator && !has_handle)
        communicator->awaited_output = output;
}

struct exchange_under_way collectives_before(const struct call *call,
                                             const struct exchange *exchange) {
    struct communicator *communicator = communicator_of(exchange->communicator);
    if (!communicator)
        return (struct exchange_under_way){0};
    if (capture_takes(exchange->stream)) {
        communicator_count_captured(communicator);
        return (struct exchange_under_way){0};
    }
    struct operation operation = operation_of(call, exchange->payload);
    operation.stream = history_at(stream_key_of(call, exchange->stream));
    operation.launches_before = operation.stream ? LOAD(operation.stream->given[LAUNCHES]) : 0;
    if (group.depth > 0)
        operation.time_ns = group.time_ns = group.time_ns ? group.time_ns : operation.time_ns;
    communicator_count(communicator, exchange, operation, LOAD(call->thread->id), 1);
    return (struct exchange_under_way){communicator, operation};
}

void collectives_after(const struct call *call, const struct exchange *exchange,
                       const struct exchange_under_way *under_way, int status) {
    struct communicator *communicator = under_way->communicator;
    if (!communicator)
        return;
    if (!has_succeeded(status)) {
        communicator->last_failure = status;
        communicator_count(communicator, exchange, under_way->operation, LOAD(call->thread->id),
                           -1);
    } else if (group.depth > 0) {
        if (!communicator->stream_in_group) {
            communicator->next_in_group = group.used;
            group.used = communicator;
        }
        communicator->stream_in_group = exchange->stream;
    } else {
        note_launch(call, communicator, exchange->stream, status);
    }
}

/* A group's work is launched at its outermost end, or dropped if that only simulates it. */
void collectives_note_group(const struct call *call, enum group_step step, int status) {
    if (step == GROUP_START) {
        group.depth += has_succeeded(status);
        return;
    }
    group.depth -= group.depth > 0;
    if (group.depth > 0)
        return;
    for (struct communicator *used = group.used; used; used = used->next_in_group) {
        if (step == GROUP_SIMULATE)
            communicator_doubt(used);
        else if (has_succeeded(status))
            note_launch(call, used, used->stream_in_group, status);
        else
            used->last_failure = status;
        used->stream_in_group = NULL;
    }
    group.used = NULL;
    group.time_ns = 0;
}

void collectives_leaving(uintptr_t handle, bool is_abort) {
    struct communicator *communicator = communicator_of(handle);
    if (!communicator)
        return;
    communicator_end(communicator, is_abort);
    communicator_bind(handle, NULL);
}

/* Only the thread that made the call places its milestone, since another could race with it. */
static void note_completion(const struct call *call, struct communicator *communicator) {
    struct stream_history *history = atomic_exchange(&communicator->pending_stream, NULL);
    communicator->pending_since_ns = 0;
    lock_take(&communicator->lock);
    bool is_callers = communicator->state.thread == LOAD(call->thread->id);
    lock_release(&communicator->lock);
    if (history && history->is_open && is_callers)
        milestone_place(&communicator->milestones, history->key.stream);
}

bool collectives_polled(const struct call *call, uintptr_t handle, int state) {
    if (has_succeeded(state) && !options.stall)
        return false;
    struct communicator *communicator = communicator_of(handle);
    if (!communicator)
        return !has_succeeded(state);
    if (!has_succeeded(state))
        return atomic_exchange(&communicator->last_failure, state) != state;
    if (state == NCCL_IN_PROGRESS)
        communicator->seen_pending_ns = clock_ns();
    else if (communicator->pending_since_ns)
        note_completion(call, communicator);
    return false;
}

int64_t collectives_stuck_since(const struct communicator *communicator, int64_t patience_ns) {
    /* In this order, so that a poll of the next call is never set against this one's start. */
    int64_t seen_ns = communicator->seen_pending_ns, since_ns = communicator->pending_since_ns;
    if (since_ns && seen_ns - since_ns >= patience_ns)
        return since_ns;
    return milestones_stuck_since(communicator->milestones, patience_ns);
}

void collectives_mark_finished(struct operation *operations, size_t count) {
    for (struct operation *each = operations; each < operations + count; each++)
        if (each->stream && history_finished_launches(each->stream) > each->launches_before)
            each->stream = NULL;
}
