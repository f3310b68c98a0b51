/* `calls COMMANDS REPLIES` reads lines of "WORK COUNT", does the work, and answers each with a
 * line of "NANOSECONDS RESIDENT_BYTES". It first answers with its thread's id. */
#include "check.h"
#include "kernels.h"
#include "streams.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEEP_FRAME __attribute__((noinline))

enum { BYTES = 4096, SMALL_BYTES = 256, THREADS = 16, STACK_DEPTH = 14, MIXED_CALLS = 20 };
enum { DEEP_STACK = 200, LAUNCH_STACKS = 4096, TINY_BYTES = 64 };

static cudaStream_t stream, thread_streams[THREADS];
static void *host, *device;

static void get_device(long count) {
    int index;
    while (count--)
        check(cudaGetDevice(&index));
}

static void launch(long count) {
    while (count--)
        launch_empty(stream);
}

static void launch_steadily(long count) {
    while (count--)
        launch_20_us(stream);
}

static void copy(long count) {
    while (count--)
        check(cudaMemcpyAsync(device, host, BYTES, cudaMemcpyHostToDevice, stream));
}

static void copy_both_ways(long count) {
    for (long i = 0; i < count; i++) {
        size_t offset = i * TINY_BYTES % BYTES;
        char *on_host = (char *)host + offset, *on_device = (char *)device + offset;
        if (i % 2)
            check(cudaMemcpyAsync(on_host, on_device, TINY_BYTES, cudaMemcpyDeviceToHost, stream));
        else
            check(cudaMemcpyAsync(on_device, on_host, TINY_BYTES, cudaMemcpyHostToDevice, stream));
    }
}

static void launch_many_kernels(long count) {
    launch_distinct(stream, count);
}

static void allocate_and_free(void) {
    void *block;
    check(cudaMalloc(&block, BYTES));
    check(cudaFree(block));
}

static void allocate_and_free_async(void) {
    void *block;
    check(cudaMallocAsync(&block, BYTES, stream));
    check(cudaFreeAsync(block, stream));
}

static void leak_block(void) {
    void *block;
    check(cudaMalloc(&block, SMALL_BYTES));
}

/* Each `path` reaches `action` by a stack of its own. The two calls must not be folded. */
KEEP_FRAME static void descend(int depth, long path, void (*action)(void)) {
    if (depth == 0) {
        action();
        __asm__ volatile("# bottom");
    } else if (path % 2) {
        descend(depth - 1, path / 2, action);
        __asm__ volatile("# left");
    } else {
        descend(depth - 1, path / 2, action);
        __asm__ volatile("# right");
    }
}

static long stack_count = 1;

static void use_stacks(long count) {
    stack_count = count;
}

static void repeat_deeply(long count, void (*action)(void)) {
    for (long i = 0; i < count; i++)
        descend(STACK_DEPTH, i % stack_count, action);
}

static void allocate(long count) {
    repeat_deeply(count, allocate_and_free);
}

static void allocate_async(long count) {
    repeat_deeply(count, allocate_and_free_async);
}

static void leak(long count) {
    repeat_deeply(count, leak_block);
}

static void launch_one(void) {
    launch_empty(stream);
}

static void launch_deeply(long count) {
    while (count--)
        descend(DEEP_STACK, 0, launch_one);
}

static void launch_from_many_stacks(long count) {
    for (long i = 0; i < count; i++)
        descend(STACK_DEPTH, i % LAUNCH_STACKS, launch_one);
}

/* Getters outnumber launches as they do in a training step. */
static void mix(long count) {
    for (long i = 0; i < count / MIXED_CALLS; i++) {
        get_device(MIXED_CALLS - 4);
        launch(1);
        copy(1);
        allocate_and_free();
    }
}

static pthread_barrier_t threads_start, threads_end;
static long launches_per_thread;

static void *launch_when_asked(void *own_stream) {
    for (;;) {
        pthread_barrier_wait(&threads_start);
        for (long i = 0; i < launches_per_thread; i++)
            launch_empty(own_stream);
        check(cudaStreamSynchronize(own_stream));
        pthread_barrier_wait(&threads_end);
    }
    return NULL;
}

static void start_threads(void) {
    pthread_barrier_init(&threads_start, NULL, THREADS + 1);
    pthread_barrier_init(&threads_end, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        check(cudaStreamCreateWithFlags(&thread_streams[i], cudaStreamNonBlocking));
        if (pthread_create(&thread, NULL, launch_when_asked, thread_streams[i]) != 0)
            abort();
    }
}

static void launch_from_threads(long count) {
    if (!thread_streams[0])
        start_threads();
    launches_per_thread = count / THREADS;
    pthread_barrier_wait(&threads_start);
    pthread_barrier_wait(&threads_end);
}

static void launch_timed(long count) {
    launch_timed_kernels(stream, count);
}

static const struct work {
    const char *name;
    void (*perform)(long count);
} works[] = {
    {"get-device", get_device},
    {"launch", launch},
    {"steady", launch_steadily},
    {"copy", copy},
    {"malloc", allocate},
    {"malloc-async", allocate_async},
    {"threads", launch_from_threads},
    {"timed", launch_timed},
    {"pipeline", launch_pipeline},
    {"mix", mix},
    {"leak", leak},
    {"stacks", use_stacks},
    {"deep-native", launch_deeply},
    {"many-sites", launch_from_many_stacks},
    {"many-kernels", launch_many_kernels},
    {"small-copies", copy_both_ways},
    {"two-streams", launch_on_two_streams},
    {"many-streams", launch_on_many_streams},
    {"new-streams", launch_on_new_streams},
    {"event-waits", launch_after_events},
    {"make-streams", prepare_first_launches},
    {"first-launches", launch_long_kernels},
};

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t measure(const struct work *work, long count) {
    int64_t start = now_ns();
    work->perform(count);
    check(cudaStreamSynchronize(stream));
    return now_ns() - start;
}

static long resident_bytes(void) {
    char line[256];
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file))
        abort();
    fclose(file);
    return strtol(line + strcspn(line, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static const struct work *work_named(const char *name) {
    for (size_t i = 0; i < sizeof works / sizeof *works; i++)
        if (strcmp(name, works[i].name) == 0)
            return &works[i];
    fprintf(stderr, "calls: no work is named '%s'\n", name);
    exit(2);
}

int main(int argc, char **argv) {
    FILE *commands = argc == 3 ? fopen(argv[1], "r") : NULL;
    FILE *replies = commands ? fopen(argv[2], "w") : NULL;
    if (!replies) {
        fputs("usage: calls COMMANDS REPLIES\n", stderr);
        exit(2);
    }
    setlinebuf(replies);

    /* A live block of each kind keeps the driver from mapping memory anew for every pair. */
    void *pooled;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMallocHost(&host, BYTES));
    check(cudaMalloc(&device, BYTES));
    check(cudaMallocAsync(&pooled, BYTES, stream));
    fprintf(replies, "%ld\n", syscall(SYS_gettid));

    for (char line[256]; fgets(line, sizeof line, commands);) {
        char *count = line;
        const struct work *work = work_named(strsep(&count, " "));
        int64_t elapsed = measure(work, count ? strtol(count, NULL, 10) : 0);
        check(cudaGetLastError());
        fprintf(replies, "%lld %ld\n", (long long)elapsed, resident_bytes());
    }
    fclose(commands);
    fclose(replies);
}
