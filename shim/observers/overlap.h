/* Knows where a marker could change which work overlaps, and whether other streams are busy.
 *
 * A marker holds up its hardware queue until the work before it has ended. That delays any other
 * stream that shares the queue, and any launch that was allowed to start early. */
#pragma once

#include "gpu/contexts.h"
#include "record/ledger.h"
#include "record/tallies.h"

void overlap_note_context(const struct context *context);
void overlap_note_new_stream(const struct group *group);

/* Before a launch that may start while the one before it on that stream still runs. */
static inline void overlap_note_dependent_launch(struct stream_history *history) {
    struct tally *previous = LOAD(history->newest_tally);
    STORE(history->has_dependent_launches, true);
    if (previous)
        STORE(previous->precedes_dependent_launch, true);
}

/* Before any work. Returns whether it is the stream's first. `history` is NULL past the cap. */
bool overlap_note_work(struct stream_history *history, CUstream stream);

/* Why this work must get no marker, or NULL. `is_first` is what that returned. */
const char *overlap_hazard(const struct context *context, const struct stream_history *history,
                           const struct submission *work, const struct tally *tally, bool is_first);

/* Whether another stream of the context may have work of the same sort under way. */
bool overlap_others_are_busy(const struct context *context, const struct stream_history *history,
                             const struct submission *work);
