/* NCCL allocates for a communicator on threads of its own, and long after making it. */
#pragma once

#include "report/report.h"

/* If all the communicators that are left were leaked by the program at one place, charges NCCL's
 * remaining device memory to that place. */
void charge_communicators(struct arena *arena, struct report *report);
