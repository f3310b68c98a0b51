/* When a rank ends, NCCL fails its peers' calls. Such an error follows from that ending. */
#pragma once

#include "report/report.h"

/* By its call and the name of its status. A fault of the network gives the same ones. */
bool may_be_lost_peer(const char *call, const char *status);

/* Whether a rank of an attempt that torchrun replaced failed or vanished by itself, and had lost no
 * peer. */
bool replaced_rank_failed(struct arena *arena, const struct report *report);

/* Whether such a failure in the last attempt, or a hang between the ranks, accounts for the
 * report's lost peers. */
bool explains_lost_peers(struct arena *arena, const struct report *report);
