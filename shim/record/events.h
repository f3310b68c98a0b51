/* What a failed call was given, kept until the outermost call knows whether it is an error. */
#pragma once

#include "report/kinds.h"
#include "stack/stack.h"

enum side { SIDE_UNSTATED, SIDE_HOST, SIDE_DEVICE, SIDE_NO_POINTER };

/* One end of a copy or memset. */
struct span {
    uintptr_t address;
    size_t bytes; /* from the first byte touched to the last */
    enum side side;
};

struct operands {
    enum {
        OPERANDS_NONE,
        OPERANDS_REQUEST,
        OPERANDS_FREE,
        OPERANDS_TRANSFER,
        OPERANDS_COPY_KIND,
        OPERANDS_LAUNCH,
    } type;
    int status;
    const char *call; /* the symbol of the function that was given them */
    union {
        struct request {
            size_t bytes;
            enum kind kind;
            int device; /* NO_DEVICE: the current one */
        } request;
        uintptr_t freed_address;
        struct transfer {
            struct span to, from;
        } transfer;
        int copy_kind;
        struct launch_shape {
            const char *kernel; /* mangled; NULL if the driver never saw it */
            unsigned grid[3], block[3];
            size_t shared_bytes;
        } launch;
    };
};
