/* Counts the work that is given to the GPU, by kernel, direction or graph. */
#pragma once

#include "record/call.h"
#include "record/tallies.h"

struct work_state {
    struct tally *last;
    struct sampling sampling;
    struct tally spare; /* for work that the table of tallies has no room for */
};

/* NULL if there is no room to count this work. Sets `is_new` if the thread has not met it before.
 */
struct tally *work_tally(struct work_state *own, const struct call *call,
                         const struct submission *work, bool *is_new);

/* After the call has succeeded. `was_timed` if it has used up its turn to be timed. */
void work_count(struct work_state *own, const struct call *call, const struct submission *work,
                struct tally *tally, bool was_timed);
void work_count_captured(const struct call *call, const struct submission *work,
                         struct tally *tally);

/* A graph's launch, as it is counted: by where the graph was instantiated. */
struct submission work_of_graph(const struct submission *launch);
