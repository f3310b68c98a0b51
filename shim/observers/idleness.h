/* A thread that samples whether each GPU is busy and, if none is, where the host is. */
#pragma once

#include "record/events.h"
#include "record/threads.h"

/* For all work: it starts or wakes the thread. `is_rare` is true now and then for each kernel. */
void idleness_note_work(struct thread *thread, const struct submission *work, bool is_rare);
