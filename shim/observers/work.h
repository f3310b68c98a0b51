/* What the decoders of launches, copies and memsets share. */
#pragma once

#include "record/call.h"
#include "record/work.h"

struct submission {
    struct work_key key;
    CUstream stream; /* as the program gave it */
    CUfunction kernel;

    int64_t bytes;
    int64_t extra_items;
};

/* Forwards the call, times it if it is drawn, and counts it if it succeeds. */
CUresult submit(struct call *call, const struct submission *submission);

/* Counts work of a call that has succeeded, without timing it. */
void count_untimed(struct call *call, const struct submission *submission);
