/* One record for each device in use. */
#pragma once

#include "record/events.h"
#include "record/series.h"
#include "record/span.h"
#include "report/report.h"
#include "stack/stack.h"
#include "support/intern.h"

#include <sys/types.h>

struct device_identity {
    const char *name, *uuid;
    int64_t total_bytes;
    const struct stack *first_context_stack;
    const char *first_context_call;
    pid_t first_context_thread;
};

struct device {
    int64_t index;
    _Atomic(const struct device_identity *) identity;

    /* Guarded by the ledger's lock. */
    int64_t live[KIND_COUNT], peak[KIND_COUNT];
    int64_t live_bytes, peak_bytes; /* of the kinds that are on the device */
    int64_t live_count;
    struct span_level span;
    int64_t bytes_on_timeline;
    int64_t peak_time_ns;
    uint64_t peak_number; /* changes at each new peak */
    struct tensor_level {
        int64_t live_bytes, peak_bytes, peak_time_ns, reserved_at_peak;
        uint64_t peak_number;
        struct span_level span;
        int64_t made;
        struct series made_by_then;
    } tensors;
    /* From samples. Times are those of the run. */
    struct activity {
        int64_t samples, first_ns, last_ns; /* of its work */
        int64_t busy_ns, unknown_ns;
        struct series busy_by_then;
        /* What the sample under way has found. Only the sampling thread has these. */
        bool is_busy, is_unknown, has_new_work;
        int64_t pending_samples, pending_unknown_ns;
    } activity;

    /* The driver's latest figure, and the ledger's at that moment. */
    bool use_known;
    int64_t used_bytes, live_bytes_then, rounding_bytes;
    /* Drawn up when a context, or the process, ends. */
    bool has_balance;
    struct balance_row balance;

    /* These need no lock. */
    /* The estimate of the driver's objects, and how much of it the balance had room for. */
    atomic_int_least64_t gauged_bytes, believed_bytes;
    atomic_bool was_measured_at_exit;
    atomic_int_least64_t next_nvml_ns;
    struct hardware_queues {
        atomic_int count, streams_made, streams_in_use;
        atomic_int_least64_t newcomer_ns; /* when a stream last got its first work */
    } queues;
};

/* NULL when memory has run out. */
struct device *device_at(int index);
extern const struct intern_table device_table;
