/* A decoder has the toolkit's own prototype for the functions that it serves: a row that names
 * the wrong one does not compile. It reads its arguments, says what they mean by the events of
 * call/events.h, has the call forwarded exactly once, and returns that status. */
#pragma once

#include "call/events.h"
#include "decoders/nccl.h"
#include "gpu/contexts.h"
#include "gpu/memory.h"

#include <cuda_runtime_api.h>

/* nvcc's own header for it is C++ only. Its first argument is a kernel's handle. */
__typeof__(cudaLaunchKernel) __cudaLaunchKernel;

/* For functions whose arguments do not matter. */
int on_query(void);
int on_event_handed_over(void);
CUresult on_event_open(CUevent *event);

/* Untyped, so that building the shim needs no library's headers. */
int on_handle_create(void **output);
int on_handle_destroy(void *value);
int on_plan_create(const int *output);
int on_plan_make(int plan);
int on_plan_destroy(int plan);

#define PLAIN(...)
#define ALIKE(...)
#define ALIKE_PTSZ(...)
#define DECODED(api, symbol, family, words, decoder, ...) __typeof__(symbol) decoder;
#define PTDS DECODED
#define PTSZ DECODED
#include "table/functions.def"
#undef PLAIN
#undef DECODED
#undef PTDS
#undef PTSZ
#undef ALIKE
#undef ALIKE_PTSZ

/* For an object that lives in the current context, and ends with it. */
static inline void acquired_in_context(struct call *call, enum kind kind, uintptr_t address,
                                       size_t bytes) {
    const struct context *context = context_needed();
    event_acquired(
        call, &(struct object){kind, address, bytes, context_device(context), .context = context});
}

/* An array, or a pointer that the call requires to be the device's. */
#define DEVICE_POINTER ((struct pointer_facts){true, true, NO_DEVICE})

enum direction direction_of(struct pointer_facts to, struct pointer_facts from);
