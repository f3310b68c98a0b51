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

/* Only locked memory refuses MADV_DONTNEED. Asking first spares the others a call that a sandbox
 * may forbid. */
static void unlock_stack(char *stack, size_t size) {
    if (madvise(stack, ARCH_PAGE_SIZE, MADV_DONTNEED) != 0)
        syscall(SYS_munlock, stack, size);
}

/* Under mlockall() a new mapping is locked and counts against the limit, but one that grows from an
 * unlocked page stays unlocked. */
char *stack_reserve(size_t size, size_t usable) {
    char *page = pages_alloc(ARCH_PAGE_SIZE);
    if (!page)
        return NULL;
    unlock_stack(page, ARCH_PAGE_SIZE);
    char *stack = mremap(page, ARCH_PAGE_SIZE, size, MREMAP_MAYMOVE);
    if (stack == MAP_FAILED)
        pages_free(page, ARCH_PAGE_SIZE);
    else
        mprotect(stack, size - usable, PROT_NONE);
    return stack == MAP_FAILED ? NULL : stack;
}

void stack_open(char *stack, size_t size) {
    unlock_stack(stack, size);
    mprotect(stack + ARCH_PAGE_SIZE, size - ARCH_PAGE_SIZE, PROT_READ | PROT_WRITE);
}

/* While a handler is away from the alternate stack, the kernel takes that stack for free, and would
 * overwrite the handler's frames with the next signal's. So it is disabled meanwhile. */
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

/* Runs the task with every signal blocked. `mask` gets the former mask. False without memory. */
static bool switch_stack(void (*task)(void *), void *argument, sigset_t *mask) {
    char *stack = stack_reserve(STACK_SIZE, STACK_SIZE - ARCH_PAGE_SIZE);
    if (!stack)
        return false;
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
