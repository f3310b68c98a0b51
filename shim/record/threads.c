#include "record/threads.h"

#include "base/clock.h"
#include "base/hash.h"
#include "stack/memo.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

_Thread_local struct thread *this_thread;

static PER_PROCESS _Atomic(struct thread *) newest;
static pthread_key_t exit_key;
static bool has_exit_key;

/* A later destructor that calls CUDA attaches again, and this runs again. */
static void detach(void *record) {
    struct thread *thread = record;
    this_thread = NULL;
    STORE(thread->inside, NULL);
    thread->in_use = false;
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, detach) == 0;
}

static struct thread *take_record(size_t total_count) {
    THREAD_EACH (thread)
        if (!thread->in_use && !atomic_exchange(&thread->in_use, true))
            return thread;

    struct thread *thread = heap_alloc(sizeof *thread + total_count * sizeof *thread->totals);
    if (!thread)
        return NULL;
    thread->totals = (struct call_total *)(thread + 1);
    thread->total_count = total_count;
    thread->memos = heap_alloc(sizeof *thread->memos);
    thread->in_use = true;
    thread->older = newest;
    while (!atomic_compare_exchange_weak(&newest, &thread->older, thread)) {
    }
    return thread;
}

static void find_stack(struct thread *thread) {
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
    }
    thread->stack_start = (uintptr_t)start;
    thread->stack_end = (uintptr_t)start + size;
}

struct thread *thread_attach(size_t total_count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct thread *thread = take_record(total_count);
    if (!thread)
        return NULL;
    thread->call = NULL;
    thread->recent = (struct recent){0};
    thread->refusal_count = 0;
    thread->errno_address = &errno;
    STORE(thread->id, (pid_t)syscall(SYS_gettid));
    thread->random = hash_mix((uint64_t)clock_ns(), (uintptr_t)thread);
    thread->stack_start = thread->stack_end = 0;
    this_thread = thread; /* first: find_stack calls malloc, which may be built on CUDA */
    find_stack(thread);
    pthread_once(&once, create_exit_key);
    if (has_exit_key)
        pthread_setspecific(exit_key, thread);
    return thread;
}

void thread_forget(void) {
    this_thread = NULL;
}

struct thread *threads_newest(void) {
    return newest;
}
