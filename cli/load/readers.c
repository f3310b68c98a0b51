#include "load/readers.h"

#include "load/json_memory.h"
#include "load/read.h"
#include "terminal/terminal.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

enum { MOST_READERS = 8, SLOTS_EACH = 4 };

struct slot {
    sem_t filled, emptied;
    struct arena arena;
    struct report report;
    const char *problem;
};

/* Reads every `stride`th file from `first`. */
struct reader {
    text_list paths;
    size_t first, stride;
    struct slot slots[SLOTS_EACH];
    pthread_t thread;
    bool has_thread;
};

static struct slot *slot_for(struct reader *reader, size_t index) {
    return &reader->slots[index / reader->stride % SLOTS_EACH];
}

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0)
        ;
}

static void fill(struct reader *reader, size_t index) {
    struct slot *slot = slot_for(reader, index);
    await(&slot->emptied);
    arena_release(&slot->arena);
    if (setjmp(slot->arena.out_of_memory))
        fail_for_memory();
    slot->problem = report_read(&slot->arena, reader->paths.items[index], &slot->report);
    sem_post(&slot->filled);
}

static void *read_share(void *argument) {
    struct reader *reader = argument;
    for (size_t i = reader->first; i < reader->paths.count; i += reader->stride)
        fill(reader, i);
    tree_forget_thread();
    return NULL;
}

static size_t reader_count(void) {
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
    return cores > 0 && cores < MOST_READERS ? (size_t)cores : MOST_READERS;
}

void read_in_order(struct arena *arena, text_list paths, report_taker *take, void *context) {
    size_t count = reader_count();
    struct reader *readers = arena_alloc(arena, count * sizeof *readers);
    for (struct reader *reader = readers; reader < readers + count; reader++) {
        *reader = (struct reader){paths, (size_t)(reader - readers), .stride = count};
        for (size_t i = 0; i < SLOTS_EACH; i++) {
            sem_init(&reader->slots[i].filled, 0, 0);
            sem_init(&reader->slots[i].emptied, 0, 1);
        }
        reader->has_thread = reader->first < paths.count &&
                             pthread_create(&reader->thread, NULL, read_share, reader) == 0;
    }
    for (size_t i = 0; i < paths.count; i++) {
        struct reader *reader = &readers[i % count];
        struct slot *slot = slot_for(reader, i);
        if (!reader->has_thread)
            fill(reader, i);
        await(&slot->filled);
        take(i, &slot->report, slot->problem, context);
        sem_post(&slot->emptied);
    }
    for (struct reader *reader = readers; reader < readers + count; reader++) {
        if (reader->has_thread)
            pthread_join(reader->thread, NULL);
        for (size_t i = 0; i < SLOTS_EACH; i++)
            arena_release(&reader->slots[i].arena);
    }
}
