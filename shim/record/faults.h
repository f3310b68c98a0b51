/* Sticky device errors, one record for each code, with the launches that may be to blame. */
#pragma once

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
    int64_t code;
    const char *name, *message;
    const char *call; /* NULL if only the shim's own call showed it */
    const struct stack *stack;
    int device;
    int64_t time_ns;
};

struct fault {
    struct sighting first;
    atomic_int_least64_t count; /* of the program's calls that returned it */
    bool certain;
    size_t suspect_count;
    int64_t suspects_omitted;
    struct suspect suspects[MOST_SUSPECTS]; /* newest first on each stream */
};

struct fault *fault_with_code(int code);
/* Names the suspects, as of now. NULL when memory has run out. */
struct fault *fault_add(const struct sighting *sighting);
extern const struct intern_table fault_table;
