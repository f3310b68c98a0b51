#include "entry.h"

#include "capture.h"
#include "contexts.h"
#include "settings.h"
#include "timeline.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

extern struct entry_point __start_standin_entries[], __stop_standin_entries[];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool initialised;
static bool forked; /* CUDA does not survive a fork */

void driver_lock(void) {
    pthread_mutex_lock(&lock);
}

void driver_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void *must_allocate(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory) {
        fputs("simulated driver: the host is out of memory\n", stderr);
        abort();
    }
    return memory;
}

static CUresult apply_call_rules(struct entry_point *entry) {
    long number = ++entry->calls;
    const struct call_rule *rule = call_rule_for(entry->symbol, number);
    if (rule && rule->bytes) {
        driver_lock();
        *(rule->is_elsewhere ? &devices->others_bytes : &devices->used_bytes) += rule->bytes;
        driver_unlock();
    }
    if (rule && rule->delay_ns)
        sleep_ns(rule->delay_ns);
    return rule ? rule->status : CUDA_SUCCESS;
}

static bool includes(enum need needs, enum need need) {
    return (needs & need) == need;
}

static CUresult check(struct entry_point *entry, bool *locked) {
    if (settings.watches_calls)
        TRY(apply_call_rules(entry));
    if (includes(entry->needs, NEED_INIT))
        REQUIRE(initialised && !forked, CUDA_ERROR_NOT_INITIALIZED);
    *locked = includes(entry->needs, NEED_LOCK);
    if (*locked)
        driver_lock();
    if (includes(entry->needs, NEED_CONTEXT))
        TRY(context_check(context_current()));
    return includes(entry->needs, NEED_NO_CAPTURE) ? capture_check_unsafe_call() : CUDA_SUCCESS;
}

struct visit entry_begin(struct entry_point *entry) {
    struct visit visit = {.errno_after = errno};
    settings_read();
    if (settings.spoils_errno)
        visit.errno_after = 1000 + (int)(entry - __start_standin_entries);
    visit.status = check(entry, &visit.locked);
    return visit;
}

void entry_end(const struct visit *visit) {
    if (visit->locked)
        driver_unlock();
    errno = visit->errno_after;
}

static void after_fork_in_child(void) {
    forked = true;
}

CUresult cuInit(unsigned flags) {
    ENTER(NEED_NOTHING);
    VALID(flags == 0);
    REQUIRE(!forked, CUDA_ERROR_NOT_INITIALIZED);
    driver_lock();
    if (!initialised && devices_discover() > 0) {
        pthread_atfork(NULL, NULL, after_fork_in_child);
        initialised = true;
    }
    driver_unlock();
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version) {
    ENTER(NEED_NOTHING);
    ANSWER(version, settings.driver_version);
}

__attribute__((destructor)) static void write_counts(void) {
    FILE *file = settings.counts_path && !forked ? fopen(settings.counts_path, "ae") : NULL;
    if (!file)
        return;
    for (struct entry_point *entry = __start_standin_entries; entry < __stop_standin_entries;
         entry++)
        if (entry->calls > 0)
            fprintf(file, "%s %ld\n", entry->symbol, (long)entry->calls);
    fclose(file);
}
