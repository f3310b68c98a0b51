#include "support/object_list.h"

#include "base/clock.h"
#include "support/keep_errno.h"
#include "support/process.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/auxv.h>

THREAD_LOCAL bool object_list_never_waits;

static atomic_int threads_inside, forks_under_way, closes_under_way, unlocked_walks;
static THREAD_LOCAL int depth, own_closes;
/* In a forked child, the list's signature at the fork; 0 once a change proves the lock is free. */
static atomic_uintptr_t inherited_signature;

/* Waits a second at most, since a destructor or a fork handler may be waiting for this thread. */
static bool wait_for_none(const atomic_int *count) {
    for (int64_t end_ns = 0; *count; sched_yield()) {
        end_ns = end_ns ? end_ns : clock_ns() + SECOND;
        if (clock_ns() > end_ns)
            return false;
    }
    return true;
}

static void enter(void) {
    if (depth++ > 0)
        return;
    bool is_patient = true;
    for (threads_inside++; forks_under_way && is_patient; threads_inside++) {
        threads_inside--;
        is_patient = wait_for_none(&forks_under_way);
    }
}

static void leave(void) {
    if (--depth == 0)
        threads_inside--;
}

static uintptr_t signature(void) {
    uintptr_t sum = 0;
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        sum += (uintptr_t)map + map->l_addr;
    return sum;
}

/* If true, the list cannot shrink until `unlocked_walks` is counted down. */
static bool begin_unlocked_walk(void) {
    if (!inherited_signature)
        return false;
    unlocked_walks++;
    bool is_still = closes_under_way == 0;
    if (is_still && signature() == inherited_signature)
        return true;
    if (is_still)
        inherited_signature = 0;
    unlocked_walks--;
    return false;
}

/* The public part of a link map lacks the segments, but a library starts with its ELF header. */
static void describe(const struct link_map *map, struct dl_phdr_info *object) {
    *object = (struct dl_phdr_info){.dlpi_addr = map->l_addr,
                                    .dlpi_name = map->l_name,
                                    .dlpi_adds = ULLONG_MAX,
                                    .dlpi_subs = ULLONG_MAX};
    const ElfW(Ehdr) *header = (const void *)map->l_addr;
    if (!map->l_prev && getauxval(AT_BASE)) {
        object->dlpi_phdr = (const void *)getauxval(AT_PHDR);
        object->dlpi_phnum = (ElfW(Half))getauxval(AT_PHNUM);
    } else if (process_can_read(map->l_addr) && memcmp(header, ELFMAG, SELFMAG) == 0) {
        object->dlpi_phdr = (const void *)(map->l_addr + header->e_phoff);
        object->dlpi_phnum = header->e_phnum;
    }
}

typedef int object_visitor(struct dl_phdr_info *, size_t, void *);

static int walk_unlocked(object_visitor *visit, void *data) {
    KEEP_ERRNO;
    int result = 0;
    struct dl_phdr_info object;
    for (const struct link_map *map = _r_debug.r_map; map && !result; map = map->l_next) {
        describe(map, &object);
        /* The short size keeps libgcc away from its cache, which relies on the lock. */
        result = visit(&object, offsetof(struct dl_phdr_info, dlpi_adds), data);
    }
    unlocked_walks--;
    return result;
}

static int walk_unless_changing(object_visitor *visit, void *data) {
    unlocked_walks++;
    if (closes_under_way == 0 && _r_debug.r_state == RT_CONSISTENT)
        return walk_unlocked(visit, data);
    unlocked_walks--;
    return 0;
}

int walk_locked(object_visitor *visit, void *data) __asm__("__real_dl_iterate_phdr");
int walk_objects(object_visitor *visit, void *data) __asm__("__wrap_dl_iterate_phdr");
__attribute__((used)) int walk_objects(object_visitor *visit, void *data) {
    sigset_t all, previous; /* a handler might jump out, or fork */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int result;
    if (object_list_never_waits) {
        result = walk_unless_changing(visit, data);
    } else {
        enter();
        result = begin_unlocked_walk() ? walk_unlocked(visit, data) : walk_locked(visit, data);
        leave();
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return result;
}

void object_list_will_shrink(void) {
    enter();
    own_closes++;
    closes_under_way++;
    wait_for_none(&unlocked_walks);
}

void object_list_has_shrunk(void) {
    own_closes--;
    closes_under_way--;
    leave();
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
    forks_under_way = unlocked_walks = 0;
    closes_under_way = own_closes;
    inherited_signature = signature();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
