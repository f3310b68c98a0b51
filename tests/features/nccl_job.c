/* One rank of a job that trains for a few steps, in groups of 8 and all together.
 * Usage: nccl_job MISTAKE RANK. That rank makes the mistake in the last step. */
#include "libraries.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum { FLOAT32 = 7, SUM = 0, GROUP_SIZE = 8, STEPS = 6, MANY_STEPS = 16, COUNT = 1024 };

static int rank, size;
static const char *mistake;
static bool is_culprit, is_last;
static void *world, *group;
static cudaStream_t stream;

static bool is(const char *name) {
    return strcmp(mistake, name) == 0;
}

static bool errs_by(const char *name) {
    return is_culprit && is_last && is(name);
}

static void say(const char *word) {
    puts(word);
    fflush(stdout);
}

static void wait_for_input(void) {
    for (;;)
        pause(); // mark input
}

static void join(void) {
    struct nccl_id id;
    OK(ncclGetUniqueId(&id));
    OK(cudaStreamCreate(&stream));
    if (is("never-joins"))
        say("joined\nready");
    if (is("never-joins") && is_culprit)
        wait_for_input();
    OK(ncclCommInitRank(&world, size, id, rank)); // mark join
    /* The keys turn each group's order around. */
    OK(ncclCommSplit(world, rank / GROUP_SIZE, -rank, &group, NULL));
    say("joined");
}

static void reduce_in_group(void) {
    if (errs_by("skips-group"))
        wait_for_input();
    if (errs_by("other-call"))
        OK(ncclBroadcast(NULL, NULL, COUNT, FLOAT32, 0, group, stream)); // mark other
    else
        OK(ncclAllReduce(NULL, NULL, COUNT, FLOAT32, SUM, group, stream)); // mark group
}

static void pass_on(void) {
    int members = size < GROUP_SIZE ? size : GROUP_SIZE, own = members - 1 - rank % GROUP_SIZE;
    int next = (own + 1) % members, previous = (own + members - 1) % members;
    if (errs_by("skips-send"))
        wait_for_input();
    OK(ncclGroupStart());
    OK(ncclSend(NULL, errs_by("sends-more") ? 16 : 8, FLOAT32, next, group, stream)); // mark send
    OK(ncclRecv(NULL, 8, FLOAT32, previous, group, stream)); // mark receive
    OK(ncclGroupEnd());
}

static void reduce_in_world(void) {
    size_t count = errs_by("other-size") ? 2 * COUNT : COUNT;
    if (errs_by("skips-world"))
        wait_for_input();
    OK(ncclAllReduce(NULL, NULL, count, FLOAT32, SUM, world, stream)); // mark world
}

static void finish(void) {
    OK(cudaStreamSynchronize(stream)); // mark wait
}

static void step(void) {
    if (errs_by("crashes"))
        *(volatile int *)world = *(volatile int *)(size_t)is_last; // mark crash
    if (errs_by("is-killed"))
        raise(SIGKILL);
    if (errs_by("leaves"))
        exit(0);
    if (is_culprit && is("is-late"))
        usleep(100000);
    void (*parts[])(void) = {reduce_in_group, pass_on, reduce_in_world};
    for (int i = 0; i < 3; i++) {
        parts[errs_by("other-order") ? 2 - i : i]();
        finish();
    }
}

int main(int argc, char **argv) {
    const char *own = getenv("JOB_RANK"), *all = getenv("JOB_SIZE");
    if (argc != 3 || !own || !all)
        return 2;
    rank = (int)strtol(own, NULL, 10);
    size = (int)strtol(all, NULL, 10);
    mistake = argv[1];
    is_culprit = rank == strtol(argv[2], NULL, 10);
    join();
    for (int left = is("is-late") ? MANY_STEPS : STEPS; left > 0; left--) {
        is_last = left == 1;
        if (is_last)
            say("ready");
        step();
    }
    OK(ncclCommDestroy(group));
    OK(ncclCommDestroy(world));
    OK(cudaStreamDestroy(stream));
    return 0;
}
