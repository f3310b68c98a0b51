#include "support/own_stack.h"

#include "arch.h"
#include "base/heap.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STACK_SIZE = 8 << 20 };

struct trip {
    arena_job *job;
    void *argument;
    sigset_t mask;
    stack_t alternate;
    bool finished;
};

/* Once a handler has left the alternate stack, the kernel would start the next one there afresh,
 * on top of it. So that stack is withdrawn meanwhile, and no signal comes during either move. */
static void run_trip(void *argument) {
    struct trip *trip = argument;
    bool left_alternate = trip->alternate.ss_flags & SS_ONSTACK;
    sigset_t all;
    if (left_alternate)
        syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
    pthread_sigmask(SIG_SETMASK, &trip->mask, &all);
    unsigned float_state = arch_swap_float_state(ARCH_USUAL_FLOAT_STATE);
    trip->finished = with_arena(trip->job, trip->argument);
    arch_swap_float_state(float_state);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    trip->alternate.ss_flags &= ~SS_ONSTACK;
    if (left_alternate)
        syscall(SYS_sigaltstack, &trip->alternate, NULL);
}

/* With every signal blocked. `mask` gets the former ones. False if there is no memory. */
static bool switch_stack(void (*task)(void *), void *argument, sigset_t *mask) {
    char *stack = pages_alloc(STACK_SIZE);
    if (!stack)
        return false;
    mprotect(stack, ARCH_PAGE_SIZE, PROT_NONE);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, mask);
    arch_call_on_stack(argument, task, stack + STACK_SIZE);
    pages_free(stack, STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, mask, NULL);
    return true;
}

bool run_on_own_stack(arena_job *job, void *argument) {
    struct trip trip = {.job = job, .argument = argument};
    syscall(SYS_sigaltstack, NULL, &trip.alternate);
    return switch_stack(run_trip, &trip, &trip.mask) && trip.finished;
}

void run_with_room(void (*task)(void *), void *argument) {
    sigset_t mask;
    if (!switch_stack(task, argument, &mask))
        task(argument);
}
