/* Counts each communicator's calls, so that a merge can line the ranks up. It calls nothing of
 * NCCL's, and counts during a pause too: a gap would shift every later number. */
#pragma once

#include "record/call.h"
#include "record/communicators.h"

/* Bracket a call that makes a communicator. The first may return NULL, which the second accepts. */
struct communicator *collectives_joining(const struct call *call, struct membership membership);
void collectives_joined(struct communicator *communicator, void *const *output, bool succeeded);

struct exchange_under_way {
    struct communicator *communicator; /* NULL if the call is not counted */
    struct operation operation;
};
struct exchange_under_way collectives_before(const struct call *call,
                                             const struct exchange *exchange);
void collectives_after(const struct call *call, const struct exchange *exchange,
                       const struct exchange_under_way *under_way, bool succeeded);

/* Call after ncclGroupStart, ncclGroupEnd or ncclGroupSimulateEnd has returned. */
void collectives_note_group(enum group_step step, bool succeeded);

void collectives_leaving(uintptr_t handle, bool is_abort);
