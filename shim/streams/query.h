/* Asks the driver about one of the program's streams, from any thread, where that is harmless. */
#pragma once

#include "streams/history.h"

enum stream_state { STREAM_IS_IDLE, STREAM_IS_BUSY, STREAM_IS_UNKNOWN };

/* Asks only if the record has unfinished work, and adds the answer to the record. */
enum stream_state stream_query(struct stream_history *history);

/* Whether a stream of the context has work under way now; or may have, if none is to be asked. */
bool streams_are_busy(const struct context *context, bool may_ask);
