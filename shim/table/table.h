/* The intercepted functions. */
#pragma once

#include "base/common.h"
#include "layout.h"

enum api {
    API_DRIVER,
    API_RUNTIME,
    API_CUBLAS,
    API_CUBLASLT,
    API_CUSOLVER,
    API_CURAND,
    API_NVRTC,
    API_COUNT
};

enum family {
    FAMILY_GETTER,
    FAMILY_LAST_ERROR,
    FAMILY_LOOKUP,
    FAMILY_ALLOCATE,
    FAMILY_FREE,
    FAMILY_COPY,
    FAMILY_MEMSET,
    FAMILY_LAUNCH,
    FAMILY_SYNCHRONIZE,
    FAMILY_QUERY,
    FAMILY_DEVICE,
    FAMILY_CONTEXT,
    FAMILY_STREAM,
    FAMILY_EVENT,
    FAMILY_GRAPH,
    FAMILY_RELEASE, /* destroys something other than memory */
    FAMILY_LIBRARY,
    FAMILY_OTHER,
    FAMILY_COUNT,
};

static inline bool family_is_trivial(enum family family) {
    return family <= FAMILY_LAST_ERROR;
}

struct function {
    const void *decoder;  /* has the function's own signature; NULL for a plain row */
    uint32_t name_offset; /* not a pointer, which every process would have to relocate */
    uint8_t api, family;
    bool per_thread;   /* stream 0 means the thread's own default stream */
    bool in_registers; /* it takes at most six words, and no floating-point argument */
};

extern const struct function functions[];
extern const size_t function_count;
extern const char *const function_names;

static inline const char *function_symbol(const struct function *function) {
    return function_names + function->name_offset;
}

/* NULL if the table has no such symbol. */
const struct function *function_named(const char *symbol);

/* NULL where the API has no such version. */
const char *api_version(enum api api, size_t index);

/* NULL for a code that the table does not know. */
const char *status_name(enum api api, int code);
