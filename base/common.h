#pragma once

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
/* A HOT function becomes one piece of code with all that it calls, in any file, except what is COLD
 * or APART. The linker keeps hot code together, so a usual call touches few pages. */
#define HOT __attribute__((hot, flatten))
#define APART __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* State that a forked child must not inherit. It starts as zeros, and process_forget() makes
 * it zeros again; a zeroed mutex is an unlocked one. */
#define PER_PROCESS __attribute__((section("per_process")))

/* Read by nearly every call, so kept on one page and not among the large tables. */
#define HOT_STATE __attribute__((section(".data")))

/* On any processor, these keep the order that x86-64 keeps for free: whoever loads a value also
 * sees all that came before its store. Only STORE and a later load may still change places, so two
 * threads that each set a flag and then read the other's must use a plain atomic assignment.
 * Fields that a reader checks by loading a counter again must be atomic too. */
#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_seq_cst)
#define STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_release)
#define ADD(variable, amount) atomic_fetch_add_explicit(&(variable), amount, memory_order_seq_cst)

/* In a PRINTF_LIKE function: snprintf with that function's own arguments. */
#define FORMAT_INTO(buffer, size, format)                          \
    ({                                                             \
        va_list arguments_;                                        \
        va_start(arguments_, format);                              \
        int length_ = vsnprintf(buffer, size, format, arguments_); \
        va_end(arguments_);                                        \
        (size_t) length_;                                          \
    })

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static inline bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
