/* Asks about one of the program's streams from a thread of the shim's. The program's launches never
 * wait for that: only what could make the question harmful does. */
#pragma once

#include "gpu/cuda_api.h"
#include "record/streams.h"

enum stream_state { STREAM_IS_IDLE, STREAM_IS_BUSY, STREAM_IS_UNKNOWN };

/* For one thread alone. */
enum stream_state stream_query(const struct stream_history *history);

/* Call after marking a stream as destroyed, a context as suspended or a capture as under way, and
 * before that happens. */
void stream_query_await(void);
