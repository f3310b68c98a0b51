/* When a rank ends, NCCL fails its peers' calls. Such an error follows from that ending. */
#pragma once

#include "report/report.h"

/* By its call and the name of its status. A fault of the network gives the same ones. */
bool may_be_lost_peer(const char *call, const char *status);

/* Whether a rank of a merged report failed or vanished by itself, and had lost no peer. It looks
 * among the attempts that torchrun replaced, or among the others. */
bool has_failed_peer(struct arena *arena, const struct report *report, bool among_replaced);

/* Whether such a failure, or a hang between the ranks, accounts for the report's lost peers. */
bool explains_lost_peers(struct arena *arena, const struct report *report);
