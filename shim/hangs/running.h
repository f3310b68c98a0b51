/* Which of a stall's suspects the GPU is really running, going by the events that time them. */
#pragma once

#include "hangs/stalls.h"

/* Leaves only those, if any is being timed. It starts a thread, since the driver may not answer,
 * and waits briefly. Only for the holder of `publishing`. */
void narrow_to_running(struct stall *stall);
