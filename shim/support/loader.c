#include "support/loader.h"

#include "arch.h"
#include "base/clock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

BEFORE_SANITIZERS static dlsym_function *glibc_dlsym(void) {
    static dlsym_function *_Atomic known;
    dlsym_function *function = LOAD(known);
    if (!function) {
        function = dlvsym(RTLD_NEXT, "dlsym", ARCH_OLDEST_GLIBC);
        STORE(known, function);
    }
    return function;
}

BEFORE_SANITIZERS dlsym_function *loader_next_dlsym(void) {
    static _Atomic(void *) known;
    return loader_next(&known, "dlsym");
}

BEFORE_SANITIZERS static void *without_message(void *address) {
    if (!address)
        dlerror();
    return address;
}

BEFORE_SANITIZERS void *loader_find(void *handle, const char *name) {
    return without_message(glibc_dlsym()(handle, name));
}

void *loader_find_version(void *handle, const char *name, const char *version) {
    return without_message(dlvsym(handle, name, version));
}

BEFORE_SANITIZERS void *loader_next(_Atomic(void *) *cache, const char *name) {
    void *function = LOAD(*cache);
    if (!function) {
        function = loader_find(RTLD_NEXT, name);
        STORE(*cache, function);
    }
    return function;
}

static atomic_int threads_inside, forks_under_way;
static THREAD_LOCAL int depth;

/* Not for ever: a destructor or another fork handler may be waiting for this thread. */
static bool wait_for_none(const atomic_int *count) {
    for (int64_t end_ns = clock_ns() + SECOND; *count; sched_yield())
        if (clock_ns() > end_ns)
            return false;
    return true;
}

void loader_enter(void) {
    if (depth++ > 0)
        return;
    bool is_patient = true;
    for (threads_inside++; forks_under_way && is_patient; threads_inside++) {
        threads_inside--;
        is_patient = wait_for_none(&forks_under_way);
    }
}

void loader_leave(void) {
    if (--depth == 0)
        threads_inside--;
}

static void before_fork(void) {
    forks_under_way++;
    if (depth++ == 0)
        wait_for_none(&threads_inside);
}

static void after_fork_in_parent(void) {
    depth--;
    forks_under_way--;
}

static void after_fork_in_child(void) {
    threads_inside = --depth > 0;
    forks_under_way = 0;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
