/* Counts the work that is given to the GPU, by kernel, direction or graph, and times a sample. */
#pragma once

#include "gpu/timer.h"
#include "record/call.h"
#include "record/tallies.h"

/* NULL if this thread has not counted such work lately. */
struct tally *work_known_tally(struct tallies *tallies, const struct submission *work);
/* The same, for one launch after another. */
struct tally *work_next_tally(struct tallies *tallies, const struct submission *work);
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

/* One of the two, or neither. */
struct timing_under_way {
    struct sample *sample;
    struct watch *watch;
};

/* Where work is about to go. */
struct destination {
    struct stream_history *history; /* NULL past the cap, and in a capture */
    bool is_captured;
    bool is_new; /* the stream has had no work before */
};

/* Bracket a call whose tally is due. `on_placed` may be NULL. */
struct timing_under_way work_start_timing(struct lane **lane, const struct call *call,
                                          const struct submission *work, const struct tally *tally,
                                          struct destination to, placed_listener *on_placed);
void work_stop_timing(struct timing_under_way timing, bool call_succeeded);
