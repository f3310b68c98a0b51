/* Work whose end is not known when it is submitted: it waits for other processes, or for the host.
 */
#pragma once

#include "timeline.h"

struct gate_times;

/* Opens once `times` says so and `before` has opened. Either may be NULL. Gates are never freed. */
struct gate *gate_after(struct gate *before, const struct gate_times *times);
struct gate *gate_of_both(struct gate *a, struct gate *b);

/* FOREVER while it is closed, and 0 for NULL. */
int64_t gate_opening(struct gate *gate);

static inline bool gate_is_closed(struct gate *gate) {
    return gate && gate_opening(gate) == FOREVER;
}

/* Gives up the driver's lock meanwhile. */
void gate_wait(struct gate *gate);
