/* The program's contexts and their devices. The shim never creates one, or keeps one alive. */
#pragma once

#include "gpu/cuda_api.h"
#include "gpu/guard.h"
#include "record/devices.h"
#include "support/intern.h"

enum context_type {
    CONTEXT_UNKNOWN, /* destroyed, or made unseen: the shim would miss its end */
    CONTEXT_PRIMARY,
    CONTEXT_CREATED,
};

struct context {
    CUcontext handle;
    atomic_int device;
    _Atomic enum context_type type;
    struct guard guard;     /* closed during calls that may destroy it */
    atomic_uint age;        /* how many times it has been destroyed */
    atomic_int endings;     /* calls that may destroy it and are not yet recorded */
    atomic_int attachments; /* each takes one more cuCtxDetach */
    struct reading *spare_watches;
    /* Of a green context: the primary one, which owns the memory that is allocated in it. */
    _Atomic(struct context *) parent;
    _Atomic(CUgreenCtx) green; /* its other handle, until the program destroys it */
    /* What the driver took to make it, for its modules, graphs and code, and for local memory. */
    atomic_int_least64_t made_with_bytes, taken_bytes, local_bytes;
    atomic_bool may_include_others; /* made_with_bytes may include other processes' memory */
    /* For blame=1: a page of the shim's, and the device's address for it, or 0. */
    _Atomic(atomic_uint_least32_t *) counters;
    _Atomic CUdeviceptr counters_on_device;
};

struct context *context_opened(CUcontext handle, int device, enum context_type type);

/* Each may return NULL. None takes a lock for a context that was opened. */
struct context *context_known(CUcontext handle);
struct context *context_current(void);
/* The current context, for a call that needs one. With only one context, it skips the driver. */
struct context *context_needed(void);
bool contexts_are_several(void);
struct context *context_of_stream(CUstream stream);
struct context *context_primary(int device);
struct context *context_any_on(int device); /* only a live one */
extern const struct intern_table context_table;

static inline int context_device(const struct context *context) {
    return context ? LOAD(context->device) : NO_DEVICE;
}

/* After a call that destroyed or released the context. Returns whether it is gone. */
bool context_closed(struct context *context, bool was_released);
bool context_is_alive(const struct context *context);

/* Bracket the shim's queries about a context's streams and events: they enter its guard, and relax
 * the thread's capture mode. End only after a successful beginning. */
bool context_begin_use(struct context *context, CUstreamCaptureMode *mode);
void context_end_use(struct context *context, CUstreamCaptureMode mode);

/* Makes the context current for the shim's own calls. Leave only after a successful enter. */
bool context_enter(const struct context *context);
void context_leave(void);

/* Leaves the outputs alone on failure. `context` may be NULL. */
CUresult context_memory(const struct context *context, int64_t *free_bytes, int64_t *total_bytes);

/* What the context itself takes. `others_bytes` is what other processes have, or -1. */
int64_t context_own_bytes(const struct context *context, int64_t others_bytes);

/* Asks the driver how much of the context's device is in use. If the context or the
 * process is ending, also draws up the device's balance. */
CUresult context_measure_use(const struct context *context, bool is_ending);
/* Divides `used_bytes` of the device's memory among its present owners. */
struct balance_row device_balance_now(struct device *device, int64_t used_bytes);

/* The name, UUID and size of a device. */
struct device_identity device_identify(int device);
