/* What every entry point of the driver does first: checks, injected faults, counts and the lock. */
#pragma once

#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define MIB ((size_t)1 << 20)

enum need {
    NEED_NOTHING = 0,
    NEED_INIT = 1,
    NEED_LOCK = 2 | NEED_INIT,
    NEED_CONTEXT = 4 | NEED_LOCK, /* a live one without a fault */
    NEED_NO_CAPTURE = 8 | NEED_CONTEXT,
};

struct entry_point {
    const char *symbol;
    enum need needs;
    atomic_long calls;
};

struct visit {
    CUresult status;
    bool locked;
    int errno_after;
};

struct visit entry_begin(struct entry_point *entry);
void entry_end(const struct visit *visit);

#define ENTER(need)                                                                             \
    static struct entry_point entry __attribute__((section("standin_entries"), aligned(8))) = { \
        .symbol = __func__, .needs = (need)};                                                   \
    struct visit visit __attribute__((cleanup(entry_end))) = entry_begin(&entry);               \
    TRY(visit.status)

#define TRY(call)                  \
    do {                           \
        CUresult tried = (call);   \
        if (tried != CUDA_SUCCESS) \
            return tried;          \
    } while (0)
#define REQUIRE(condition, status) TRY((condition) ? CUDA_SUCCESS : (status))
#define VALID(condition) REQUIRE(condition, CUDA_ERROR_INVALID_VALUE)
/* Stores a function's result and returns. */
#define ANSWER(output, value) \
    do {                      \
        VALID(output);        \
        *(output) = (value);  \
        return CUDA_SUCCESS;  \
    } while (0)

void driver_lock(void);
void driver_unlock(void);
void driver_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed. Ends the process where the host has no memory left. */
void *must_allocate(size_t bytes);

static inline size_t round_up(size_t value, size_t step) {
    return (value + step - 1) / step * step;
}
