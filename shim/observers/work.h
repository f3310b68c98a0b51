/* Counts the work that is given to the GPU, by kernel, direction or graph, and times a sample. */
#pragma once

#include "gpu/timer.h"
#include "record/call.h"

/* NULL if this thread has not counted such work lately. */
struct tally *work_known_tally(struct tallies *tallies, const struct submission *work);
/* NULL if this work is not being recorded. */
struct tally *work_tally(struct tallies **tallies, const struct call *call,
                         const struct submission *work);

/* A graph's launch, as it is counted: by where the graph was instantiated. */
struct submission work_of_graph(const struct submission *launch);

/* For a call that was captured, or whose tally was due. Others need only tally_count(). */
void work_count_rarely(struct tallies *tallies, const struct call *call,
                       const struct submission *work, struct tally *tally, bool captured);
/* Besides, for a copy or memset that was not captured. */
void work_add_amounts(struct work *total, const struct submission *work);

void work_count_untimed(const struct call *call, const struct submission *work, bool captured);

/* For a call whose tally is due, as timer_start(). */
struct sample *work_start_timing(struct lane **lane, const struct call *call,
                                 const struct submission *work, const struct tally *tally,
                                 void (*on_placed)(const struct placed_reading *));
