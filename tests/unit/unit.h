/* What all units share. */
#pragma once

#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Defines a test, and has main() run it. Each starts as a new process would, with an empty
 * `scratch` and the same random numbers. */
#define TEST(name)                                              \
    static void name(void **state);                             \
    __attribute__((constructor)) static void add_##name(void) { \
        unit_add(#name, name);                                  \
    }                                                           \
    static void name(__attribute__((unused)) void **state)
void unit_add(const char *name, CMUnitTestFunction test);

extern struct arena scratch;

void seed_random(uint64_t seed);
/* Each thread has its own sequence. */
uint64_t random_below(uint64_t limit);

/* Runs `job` in that many threads at once, giving each its number. It must not assert. */
void in_threads(size_t count, void (*job)(size_t number));

#define assert_contains(text, part)                      \
    do {                                                 \
        if (!strstr(text, part))                         \
            fail_msg("\"%s\" lacks \"%s\"", text, part); \
    } while (0)
