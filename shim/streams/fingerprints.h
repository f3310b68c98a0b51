/* The shape and the arguments of recent launches, hashed, while a core dump is expected. A dump
 * holds both, but names its launch only by a number that the driver's own kernels use up too. */
#pragma once

#include "record/tallies.h"
#include "stack/core_dump.h"
#include "streams/history.h"

struct fingerprint {
    struct fingerprint_key {
        const struct work *work;
        const struct layout *layout; /* NULL if the arguments are not known */
        uint32_t shape, arguments;
    } key;
    uint64_t number; /* in its stream; UINT64_MAX until the call returns, and 0 if that failed */
    /* The stream's progress, as known at this launch: stored and read in its history's order. */
    atomic_uint_least64_t finished;
    atomic_int_least64_t progress_ns;
};

/* Before the call, inside which the kernel may already fault. The caller then sets the number,
 * unless this gave NULL. */
struct fingerprint *fingerprint_add(const struct stream_history *history,
                                    const struct submission *launch, struct tally *tally);
void fingerprint_add_captured(const struct submission *launch, struct tally *tally);

struct candidate {
    const struct work *work;
    const struct stream_history *history; /* NULL if that is not known */
    bool is_captured;
    int64_t count;
};
typedef LIST(struct candidate) candidate_list;

struct candidates {
    candidate_list launches; /* those of the dump's kernel that may be the one, newest first */
    candidate_list graphs;   /* the launches of graphs that may have been running */
    bool is_complete;        /* no launch that is not listed can be the one */
};

/* Only what was known to have finished before `trusted_ns` counts as finished: around a dump, a
 * wait for the guilty launch can succeed. */
struct candidates fingerprints_match(struct arena *arena, const struct dumped_fault *fault,
                                     int64_t trusted_ns);
