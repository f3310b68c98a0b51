/* Parsing is nearly all of a merge's time, so threads read several files at once. The reports
 * still come in order, and the result does not depend on the threads. */
#include "load/read.h"

#include <pthread.h>
#include <sched.h>

enum { MOST_READERS = 8 };

struct reading {
    text_list paths;
    report_taker *take;
    void *context;
    atomic_size_t next_to_read;
    size_t next_to_take;
};

static pthread_mutex_t taking = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_was_taken = PTHREAD_COND_INITIALIZER;

static void *read_files(void *argument) {
    struct reading *reading = argument;
    for (size_t index; (index = reading->next_to_read++) < reading->paths.count;) {
        struct arena arena = {0};
        struct report report;
        const char *problem = report_read(&arena, reading->paths.items[index], &report);
        pthread_mutex_lock(&taking);
        while (reading->next_to_take != index)
            pthread_cond_wait(&one_was_taken, &taking);
        reading->take(reading->next_to_take++, &report, problem, reading->context);
        pthread_cond_broadcast(&one_was_taken);
        pthread_mutex_unlock(&taking);
        arena_release(&arena);
    }
    tree_forget_thread();
    return NULL;
}

static size_t reader_count(void) {
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
    return cores > 0 && cores < MOST_READERS ? (size_t)cores : MOST_READERS;
}

void read_in_order(text_list paths, report_taker *take, void *context) {
    struct reading reading = {paths, take, .context = context};
    pthread_t others[MOST_READERS];
    size_t started = 0, wanted = reader_count() - 1;
    while (started < wanted && pthread_create(&others[started], NULL, read_files, &reading) == 0)
        started++;
    read_files(&reading);
    while (started > 0)
        pthread_join(others[--started], NULL);
}
