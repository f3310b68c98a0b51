#include "record/threads.h"

#include "base/heap.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

THREAD_LOCAL struct here here = {.frame = THREAD_HAS_NO_RECORD};

PER_PROCESS _Atomic(struct thread *) threads_newest;
static pthread_key_t exit_key;
static bool has_exit_key;

static _Atomic(const struct function *) called[FUNCTION_COUNT + 2];

size_t place_for_total(const struct function *function) {
    for (size_t place = 1;; place++) {
        const struct function *owner = LOAD(called[place]);
        if ((!owner && atomic_compare_exchange_strong(&called[place], &owner, function)) ||
            owner == function)
            return place;
    }
}

const struct function *function_of_total(size_t place) {
    return called[place];
}

/* A later destructor that calls CUDA attaches again, and this runs again. */
static void detach(void *record) {
    struct thread *thread = record;
    thread_forget();
    STORE(thread->outermost.return_address, 0);
    thread->in_use = false;
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, detach) == 0;
}

static struct thread *take_record(size_t size) {
    THREAD_EACH (thread)
        if (!thread->in_use && !atomic_exchange(&thread->in_use, true))
            return thread;

    struct thread *thread = heap_alloc(size + (FUNCTION_COUNT + 1) * sizeof *thread->totals);
    if (!thread)
        return NULL;
    thread->totals = (struct call_total *)((char *)thread + size);
    thread->in_use = true;
    thread->older = threads_newest;
    while (!atomic_compare_exchange_weak(&threads_newest, &thread->older, thread)) {
    }
    return thread;
}

struct thread *thread_attach(size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct thread *thread = take_record(size);
    if (!thread)
        return NULL;
    STORE(thread->id, (pid_t)syscall(SYS_gettid));
    STORE(thread->here_address, (uintptr_t)&here);
    thread->walker.stack_start = thread->walker.stack_end = 0;
    thread->walker.node_run = NULL;
    thread->walker.running_forward = NULL;
    thread->python_state = 0;
    thread->gives_work = false;
    /* First: finding the stack calls malloc, which may be built on CUDA. */
    here = (struct here){.frame = THREAD_IS_IDLE,
                         .totals = thread->totals,
                         .thread = thread,
                         .errno_address = &errno};
    walker_find_stack(&thread->walker);
    pthread_once(&once, create_exit_key);
    if (has_exit_key)
        pthread_setspecific(exit_key, thread);
    return thread;
}

void thread_forget(void) {
    here.frame = THREAD_HAS_NO_RECORD;
}
