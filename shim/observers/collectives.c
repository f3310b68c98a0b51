#include "observers/collectives.h"

#include "base/options.h"
#include "gpu/capture.h"
#include "timing/milestones.h"

static THREAD_LOCAL struct {
    unsigned depth;
    struct communicator *used;
} group;

/* DistributedDataParallel reduces in the backward pass, on a thread that runs no Python. */
static struct operation operation_of(const struct call *call, struct payload payload) {
    return (struct operation){call->function, call_detail_stack(call), payload,
                              call_time(call) + session.start_ns};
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

void collectives_joined(struct communicator *communicator, void *const *output, bool succeeded) {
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
    communicator_count(communicator, exchange, operation, LOAD(call->thread->id), 1);
    return (struct exchange_under_way){communicator, operation};
}

void collectives_after(const struct call *call, const struct exchange *exchange,
                       const struct exchange_under_way *under_way, bool succeeded) {
    struct communicator *communicator = under_way->communicator;
    if (!communicator)
        return;
    if (!succeeded) {
        communicator_count(communicator, exchange, under_way->operation, LOAD(call->thread->id),
                           -1);
    } else if (group.depth > 0) {
        if (!communicator->stream_in_group) {
            communicator->next_in_group = group.used;
            group.used = communicator;
        }
        communicator->stream_in_group = exchange->stream;
    } else if (options.stall) {
        milestone_place(&communicator->milestones, exchange->stream);
    }
}

/* A group's work is launched at its outermost end, or dropped if that only simulates it. */
void collectives_note_group(enum group_step step, bool succeeded) {
    if (step == GROUP_START) {
        group.depth += succeeded;
        return;
    }
    group.depth -= group.depth > 0;
    if (group.depth > 0)
        return;
    for (struct communicator *used = group.used; used; used = used->next_in_group) {
        if (step == GROUP_SIMULATE)
            communicator_doubt(used);
        else if (succeeded && options.stall)
            milestone_place(&used->milestones, used->stream_in_group);
        used->stream_in_group = NULL;
    }
    group.used = NULL;
}

void collectives_leaving(uintptr_t handle, bool is_abort) {
    struct communicator *communicator = communicator_of(handle);
    if (!communicator)
        return;
    communicator_end(communicator, is_abort);
    communicator_bind(handle, NULL);
}
