/* Counts the work that is given to the GPU, by kernel, direction or graph. */
#pragma once

#include "gpu/kernels.h"
#include "record/call.h"
#include "record/tallies.h"

struct tally *work_find_tally(struct tallies **tallies, const struct submission *work,
                              uint64_t variety);

/* NULL if this work is not being recorded. */
ALWAYS_INLINE struct tally *work_tally(struct tallies **tallies, const struct call *call,
                                       const struct submission *work) {
    /* A kernel's handle can mean another kernel after an unload. */
    uint64_t variety =
        (uint64_t)LOAD(kernels_unloads) << 32 | (work->type + 1) << 16 | size_class_of(work->size);
    if (UNLIKELY(!call->recorded))
        return NULL;
    struct tally *tally = *tallies ? tally_slot(*tallies, work->subject, variety) : NULL;
    if (UNLIKELY(!tally || tally->subject != work->subject || tally->variety != variety))
        return work_find_tally(tallies, work, variety);
    return tally;
}

/* A graph's launch, as it is counted: by where the graph was instantiated. */
struct submission work_of_graph(const struct submission *launch);

/* For a call that was captured, or whose tally was due. Others need only tally_count(). */
void work_count_rarely(struct tallies *tallies, const struct call *call,
                       const struct submission *work, struct tally *tally, bool captured);
/* Besides, for a copy or memset that was not captured. */
void work_add_amounts(struct work *total, const struct submission *work);

void work_count_untimed(const struct call *call, const struct submission *work, bool captured);
