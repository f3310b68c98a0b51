/* Who asked for something, judged from a stack's modules alone: no symbols are read. */
#pragma once

#include "stack/stack.h"

/* The frames between the call and the user's code. Each name is NULL if there was none. */
struct attribution {
    const char *library;   /* the innermost */
    const char *framework; /* the innermost */
    bool is_unknown;       /* there is no stack, and the program is not alone in the process */
};

/* `call` is the symbol of the intercepted call at which the stack starts, or NULL. */
struct attribution attribute(const struct stack *stack, const char *call);

/* Whose memory it is in a breakdown: cuBLAS's, even when PyTorch called cuBLAS. */
static inline const char *attribution_holder(struct attribution attribution) {
    if (attribution.library)
        return attribution.library;
    if (attribution.is_unknown)
        return "unknown";
    return attribution.framework ? attribution.framework : "program";
}
