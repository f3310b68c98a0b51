/* GPU time: puts events around the calls that their tally has drawn. */
#pragma once

#include "gpu/timer.h"
#include "record/call.h"

/* As timer_start(). */
struct sample *timing_start(struct lane **lane, const struct call *call,
                            const struct submission *work, const struct tally *tally,
                            void (*on_placed)(const struct placed_reading *));
