/* The kinds of thing that a program can leak. */
#pragma once

#include <stdbool.h>

enum kind {
    /* These count towards a device's peak. */
    KIND_DEVICE,
    KIND_POOL,
    KIND_GRAPH,
    KIND_ARRAY,
    KIND_VIRTUAL,
    /* Memory that need not be on the device. */
    KIND_MANAGED,
    KIND_PINNED,
    KIND_REGISTERED,
    /* Bytes that are not this process's memory, and things without a size. */
    KIND_IPC,
    KIND_ADDRESS_RANGE,
    KIND_STREAM,
    KIND_EVENT,
    KIND_HANDLE,
    KIND_COUNT,
};

static inline bool kind_is_on_device(enum kind kind) {
    return kind <= KIND_VIRTUAL;
}

static inline bool kind_is_memory(enum kind kind) {
    return kind <= KIND_REGISTERED;
}

static inline const char *kind_name(enum kind kind) {
    static const char *const names[KIND_COUNT] = {
        "device",     "pool", "graph",         "array",  "virtual", "managed", "pinned",
        "registered", "ipc",  "address-range", "stream", "event",   "handle"};
    return names[kind];
}
