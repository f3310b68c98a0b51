/* Hardware queues. A stream gets one when it gets work. Whatever must wait for the stream's earlier
 * work holds up the whole queue meanwhile: a later kernel, a write, or an event with timing. */
#pragma once

#include "streams.h"

void queues_open(CUcontext context);
/* When something that cannot start before `ready` does start. */
int64_t queue_admit(CUstream stream, int64_t ready);
void queues_forget(CUstream stream);
