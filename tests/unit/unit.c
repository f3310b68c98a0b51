#include "unit.h"

#include "support/process.h"

#include <pthread.h>

struct arena scratch;
static _Thread_local uint64_t random_state;

static struct arena lasting;
static LIST(struct CMUnitTest) tests;

static int start(void **state) {
    (void)state;
    process_forget(false);
    seed_random(1);
    return 0;
}

static int finish(void **state) {
    (void)state;
    arena_release(&scratch);
    return 0;
}

void unit_add(const char *name, CMUnitTestFunction test) {
    *LIST_ADD(&lasting, tests) = (struct CMUnitTest){name, test, start, finish, NULL};
}

int main(void) {
    return _cmocka_run_group_tests("units", tests.items, tests.count, NULL, NULL) != 0;
}

void seed_random(uint64_t seed) {
    random_state = seed;
}

/* SplitMix64: not the shim's own generator, so that the two cannot fall into step. */
uint64_t random_below(uint64_t limit) {
    uint64_t bits = random_state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return (bits ^ bits >> 31) % limit;
}

struct worker {
    pthread_t thread;
    pthread_barrier_t *gate;
    void (*job)(size_t number);
    size_t number;
};

static void *work(void *argument) {
    struct worker *worker = argument;
    seed_random(1000 + worker->number);
    pthread_barrier_wait(worker->gate);
    worker->job(worker->number);
    return NULL;
}

void in_threads(size_t count, void (*job)(size_t number)) {
    struct worker *workers = arena_alloc(&scratch, count * sizeof *workers);
    pthread_barrier_t gate;
    pthread_barrier_init(&gate, NULL, (unsigned)count);
    for (size_t i = 0; i < count; i++) {
        workers[i] = (struct worker){.gate = &gate, .job = job, .number = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&gate);
}
