#include "timeline.h"

#include "memory.h"
#include "settings.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <utlist.h>

enum { SECOND = 1000000000, LONGEST_NAP = 5000000, SHORTEST_NAP = 60000, WRITER_NAP = 500000 };

static struct write {
    struct write *prev, *next;
    CUcontext context;
    int64_t time;
    CUdeviceptr address;
    uint32_t value;
} *writes; /* in order of time */

static bool writer_runs;

static _Atomic int64_t frozen_ns = SECOND;

static int64_t host_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t now_ns(void) {
    return settings.time_is_frozen ? frozen_ns : host_ns();
}

void sleep_ns(int64_t duration) {
    for (int64_t end = host_ns() + duration, left; (left = end - host_ns()) > 0;)
        if (left > SHORTEST_NAP)
            nanosleep(&(struct timespec){left / SECOND, left % SECOND}, NULL);
}

CUresult timeline_wait(CUcontext context, int64_t until) {
    int64_t end = context->fault && context->fault_time < until ? context->fault_time : until;
    if (end < FOREVER)
        frozen_ns = later(frozen_ns, end);
    for (int64_t left; (left = until - now_ns()) > 0;) {
        TRY(context_check(context));
        driver_unlock();
        sleep_ns(left < LONGEST_NAP ? left : LONGEST_NAP);
        driver_lock();
    }
    timeline_catch_up();
    return context_check(context);
}

void timeline_catch_up(void) {
    for (int64_t now = writes ? now_ns() : 0; writes && writes->time <= now;) {
        struct write *write = writes;
        bool faulted = write->context->fault && write->context->fault_time <= write->time;
        struct block *block = block_at(write->address);
        if (block && write->context->alive && !faulted)
            memcpy(block_bytes(block) + (write->address - block->address), &write->value,
                   sizeof write->value);
        DL_DELETE(writes, write);
        free(write);
    }
}

static void *write_when_due(void *unused) {
    for (bool more = true; more;) {
        sleep_ns(WRITER_NAP);
        driver_lock();
        timeline_catch_up();
        more = writer_runs = writes != NULL;
        driver_unlock();
    }
    return NULL;
}

static void start_writer(void) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    writer_runs = pthread_create(&thread, NULL, write_when_due, NULL) == 0;
    if (writer_runs)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void timeline_write_at(CUcontext context, int64_t time, CUdeviceptr address, uint32_t value) {
    if (time >= FOREVER)
        return;
    struct write *write = must_allocate(sizeof *write), *before = writes ? writes->prev : NULL;
    *write = (struct write){.context = context, .time = time, .address = address, .value = value};
    while (before && before->time > time)
        before = before == writes ? NULL : before->prev;
    DL_APPEND_ELEM(writes, before, write);
    timeline_catch_up();
    if (writes && !writer_runs)
        start_writer();
}
