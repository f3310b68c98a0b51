/* Knows where a marker could change which work overlaps, and whether other streams are busy.
 *
 * A marker holds up its hardware queue until the work before it has ended. That delays any other
 * stream that shares the queue, and any launch that was allowed to start early. */
#pragma once

#include "record/ledger.h"
#include "record/tallies.h"
#include "streams/history.h"

void overlap_note_context(const struct context *context);
void overlap_note_new_stream(const struct group *group);

/* Before a launch that may start while the one before it on that stream still runs. */
void overlap_note_dependent_launch(struct stream_history *history);
/* After a stream's first work. */
void overlap_note_first_work(const struct stream_history *history);

/* Why this work must get no marker, if anything. `history` is NULL past the cap. */
enum hazard overlap_hazard(const struct context *context, const struct stream_history *history,
                           const struct submission *work, const struct tally *tally);

/* Whether another stream of the context may have work of the same sort under way. */
bool overlap_others_are_busy(const struct context *context, const struct stream_history *history,
                             const struct submission *work);
