/* A thread that samples whether each GPU is busy and, if none is, where the host is. */
#pragma once

#include "record/events.h"
#include "record/threads.h"

/* For a thread's first work, and the first on a stream that is not `is_usual`. */
void idleness_note_work(struct thread *thread, const struct submission *work);
