#include "observers/callbacks.h"

#include "gpu/capture.h"
#include "stack/attribution.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_CALLBACKS = 64 };
DETAIL_TABLE(callback_table, "host functions");

/* Each wrapper always serves the same function. So the program's argument passes through unchanged,
 * and nothing is left to free if the driver never calls it. */
static _Atomic(struct callback *) callbacks[MOST_CALLBACKS];
static atomic_uint callbacks_taken;

/* A stream callback has three arguments, and a host function only the first. */
typedef void host_function(uintptr_t, uintptr_t, uintptr_t);

APART static void run(uintptr_t a, uintptr_t b, uintptr_t c, size_t index) {
    struct callback *callback = callbacks[index];
    int64_t start_ns = clock_ns();
    callback->thread = (pid_t)syscall(SYS_gettid);
    callback->start_ns = start_ns;
    ((host_function *)callback->key.function)(a, b, c);
    atomic_compare_exchange_strong(&callback->start_ns, &start_ns, 0);
}

#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_IN_OCTAL(X) \
    EIGHT(X, 00)         \
    EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)
#define DEFINE_WRAPPER(n)                                            \
    static void wrapper_##n(uintptr_t a, uintptr_t b, uintptr_t c) { \
        run(a, b, c, n);                                             \
    }
#define NAME_WRAPPER(n) wrapper_##n,
EACH_IN_OCTAL(DEFINE_WRAPPER)
static host_function *const wrappers[MOST_CALLBACKS] = {EACH_IN_OCTAL(NAME_WRAPPER)};

static struct callback *add(struct callback_key key) {
    unsigned index = callbacks_taken < MOST_CALLBACKS ? callbacks_taken++ : MOST_CALLBACKS;
    struct callback fresh = {key, .index = index};
    return index < MOST_CALLBACKS ? intern_add(&callback_table, &fresh, sizeof key, sizeof fresh)
                                  : NULL;
}

const void *callbacks_wrap(const struct call *call, const void *function,
                           struct CUstream_st *stream) {
    /* A graph would show the wrapper to the program. */
    if (!function || !call->recorded || function_is_librarys(call_outermost(call)) ||
        capture_takes(stream))
        return function;
    struct callback_key key = {function, call_detail_stack(call)};
    struct callback *callback = intern_find(&callback_table, &key, sizeof key);
    if (!callback && key.stack && !attribute(key.stack, NULL).library)
        callback = add(key);
    if (!callback)
        return function;
    callbacks[callback->index] = callback; /* the thread that added it may not have got here yet */
    return wrappers[callback->index];
}
