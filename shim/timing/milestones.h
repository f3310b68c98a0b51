/* Whether a communicator's work is moving, for stall=. An event without timing follows each call,
 * and holds nothing up. */
#pragma once

#include "gpu/contexts.h"

struct milestones;

/* For one thread at a time. Makes `*milestones` if it is NULL. */
void milestone_place(_Atomic(struct milestones *) *milestones, CUstream stream);

/* For the polling thread. Returns how soon to look again, or 0 if there are no milestones. */
int64_t milestones_look(void);

/* When work last moved, by the host's clock, if it was unfinished at least `patience_ns` after
 * that; or else 0. `milestones` may be NULL. Asks the driver nothing. */
int64_t milestones_stuck_since(const struct milestones *milestones, int64_t patience_ns);
