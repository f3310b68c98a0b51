/* What is known of the pools that announce their tensors. The tensors are in the ledger. */
#pragma once

#include "record/errors.h"

#define PYTORCH_POOL "PyTorch"

extern struct announced {
    /* Announcements in a row after which PyTorch's own total was not the sum of all of them. */
    atomic_int disagreements;
    atomic_bool lost_forward_line, found_forward_line; /* of a node of a backward pass */
    /* The last shortage, until the job has shown that it goes on. */
    _Atomic(const struct failure *) open_shortage;
    atomic_int tensors_since_shortage;
} announced;

static inline bool tensors_are_believed(void) {
    return LOAD(announced.disagreements) == 0;
}
