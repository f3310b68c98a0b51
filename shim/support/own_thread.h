/* The shim's own threads. They are detached, and take none of the program's signals. */
#pragma once

#include "base/common.h"

bool own_thread_start(void *(*run)(void *));

/* Asked by one of them. A process whose main thread called pthread_exit ends with its last thread,
 * so they must then stop. */
bool own_threads_are_alone(void);

bool own_thread_is_current(void);

/* Sleeps for that long, unless the word has another value, or is woken. */
void own_thread_nap(atomic_int *word, int value, int64_t ns);
void own_thread_wake(atomic_int *word);

/* Lets one of them get on, in real time. */
void own_thread_yield_for(int64_t ns);
/* Gives up after 10,000 naps. */
void own_thread_await_zero(const atomic_int *count, int64_t nap_ns);

/* Work that may wait for the loader or hang, or that would disturb the calling thread's dlerror. */
struct helper_task {
    void (*run)(void);
    atomic_bool is_running;
    atomic_int_least64_t waited_ns;
};

/* Runs the task on such a thread, unless it is running already, and waits for it. False if it could
 * not start, or has not finished: it then goes on alone. */
bool own_thread_run(struct helper_task *task, void (*run)(void), int64_t patience_ns);
