/* Sticky device errors, with the launches that may be to blame. */
#pragma once

#include "record/span.h"
#include "record/streams.h"
#include "support/intern.h"

enum { MOST_SUSPECTS = 64 };

struct suspect {
    const char *kernel;
    const struct stack *stack;
    const struct stream_history *history;
    int64_t count;
};

/* The first time that anything showed the fault. */
struct sighting {
    int32_t code, ordinal; /* the key: that many faults had the code before */
    const char *name, *message;
    const char *call; /* NULL if only the shim's own call showed it */
    const struct stack *stack;
    int device;
    int64_t time_ns;
};

struct fault {
    struct sighting first;
    atomic_int_least64_t count; /* of the program's calls that returned it */
    struct span_share signs_in_span;
    bool certain;
    /* The streams whose launches it accounts for, and until when. */
    uint64_t streams[MOST_STREAMS / 64];
    int64_t recorded_ns;
    unsigned unloads;
    size_t suspect_count;
    int64_t suspects_omitted;
    struct suspect suspects[MOST_SUSPECTS]; /* newest first on each stream */
};

/* Rises when the fault is found, which may be by no call of the program's, and at each such call.
 */
static inline int64_t fault_signs(const struct fault *fault) {
    return 1 + LOAD(fault->count);
}

struct fault_clues {
    bool (*is_healthy)(const struct context *context);
    unsigned unloads; /* changes whenever a context ends */
};

/* The fault that the code repeats. NULL if it is a new one: the first, or one of a context that
 * has failed with launches under way which no earlier fault accounts for. */
struct fault *fault_repeated_by(int code, struct fault_clues clues);
/* Names the suspects, as of now. NULL when memory has run out. */
struct fault *fault_add(const struct sighting *sighting, struct fault_clues clues);
extern const struct intern_table fault_table;
