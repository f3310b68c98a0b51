/* Replaces the clock for the whole process, so that a busy machine changes no result. Time passes
 * only when the main thread reads the clock or sleeps. */
#pragma once

#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static atomic_llong virtual_ns = 1000000000;
/* With 0 only sleeping passes time, and the stand-in's wait for brief work never ends. */
static long long ns_per_clock_reading = 100;

static int is_main_thread(void) {
    return syscall(SYS_gettid) == getpid();
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    if (clock != CLOCK_MONOTONIC)
        return (int)syscall(SYS_clock_gettime, clock, now);
    long long ns = virtual_ns += is_main_thread() ? ns_per_clock_reading : 0;
    *now = (struct timespec){ns / 1000000000, ns % 1000000000};
    return 0;
}

int nanosleep(const struct timespec *length, struct timespec *left) {
    if (!is_main_thread())
        return (int)syscall(SYS_nanosleep, length, left);
    virtual_ns += length->tv_sec * 1000000000 + length->tv_nsec;
    return 0;
}

static inline void pass_ms(long long milliseconds) {
    virtual_ns += milliseconds * 1000000;
}
