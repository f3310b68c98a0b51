/* The details that NVTX and the timeline show beside a call's name. */
#pragma once

#include "record/call.h"

struct label {
    bool is_set;
    bool range_is_open; /* the NVTX range has its text, so the label is final */
    char text[MESSAGE_SIZE];
};

extern bool labels_are_wanted;

/* Getters get neither a range nor a slice. */
static inline bool label_applies(const struct call *call) {
    return LOAD(call->thread->outermost.start_ns) != 0;
}

/* `direction` may be NULL. */
void label_with_bytes(struct label *label, const struct call *call, size_t bytes,
                      const char *direction);
void label_with_kernel(struct label *label, const struct call *call, const char *name);

/* A kernel's interned name, demangled and cut to a label's length. */
const char *kernel_label(const char *name);
