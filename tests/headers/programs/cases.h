/* A program is a list of cases, in C that is also C++. Each runs in a process of its own. */
#pragma once

#undef NDEBUG
#include <assert.h>
#include <cudatrace/failure.h>
#include <string.h>

#define GIB ((size_t)1 << 30)

struct test_case {
    const char *name, *setting;
    void (*run)(void);
    struct test_case *next;
};

static struct test_case *cases;

/* `setting` is one environment variable. A case that has none holds on any GPU. */
#define CASE_WITH(name, setting)                                    \
    static void name(void);                                         \
    __attribute__((constructor)) static void add_##name(void) {     \
        static struct test_case one = {#name, setting, name, NULL}; \
        one.next = cases;                                           \
        cases = &one;                                               \
    }                                                               \
    static void name(void)
#define CASE(name) CASE_WITH(name, NULL)

static int failure_count;
static struct cudatrace_failure last_failure;
static char last_message[200];

static void note_failure(const struct cudatrace_failure *failure) {
    cudatrace_report_and_continue(failure);
    last_failure = *failure;
    snprintf(last_message, sizeof last_message, "%s", failure->message);
    failure_count++;
}

static inline void take_failure(const char *name, const char *message, const char *file, int line) {
    assert(failure_count == 1);
    assert(strcmp(last_failure.status_name, name) == 0);
    assert(strstr(last_message, message));
    assert(strcmp(last_failure.file, file) == 0 && last_failure.line == line);
    failure_count = 0;
}

/* The line before this one failed once, with that status and that in its message. */
#define FAILED_WITH(name, message) take_failure(name, message, __FILE__, __LINE__ - 1)

int main(int argc, char **argv) {
    const struct test_case *one = cases;
    while (one && (argc < 2 || strcmp(one->name, argv[1]) != 0))
        one = one->next;
    assert(one);
    if (one->setting)
        putenv((char *)one->setting);
    cudatrace_set_handler(note_failure);
    one->run();
    assert(failure_count == 0);
    puts("held");
    return 0;
}
