#include "support/own_stack.h"

#include "arch.h"
#include "base/heap.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STACK_SIZE = 8 << 20 };

struct errand {
    arena_job *job;
    void *argument;
    sigset_t mask;
    stack_t alternate;
};

/* Once a handler has left the alternate stack, the kernel would start the next one there afresh,
 * on top of it. So that stack is withdrawn meanwhile, and no signal comes during either move. */
static bool run_errand(struct errand *errand) {
    bool left_alternate = errand->alternate.ss_flags & SS_ONSTACK;
    sigset_t all;
    if (left_alternate)
        syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
    pthread_sigmask(SIG_SETMASK, &errand->mask, &all);
    unsigned float_state = arch_swap_float_state(ARCH_USUAL_FLOAT_STATE);
    bool finished = with_arena(errand->job, errand->argument);
    arch_swap_float_state(float_state);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    errand->alternate.ss_flags &= ~SS_ONSTACK;
    if (left_alternate)
        syscall(SYS_sigaltstack, &errand->alternate, NULL);
    return finished;
}

bool run_on_own_stack(arena_job *job, void *argument) {
    char *stack = pages_alloc(STACK_SIZE);
    if (!stack)
        return false;
    mprotect(stack, ARCH_PAGE_SIZE, PROT_NONE);
    struct errand errand = {.job = job, .argument = argument};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &errand.mask);
    syscall(SYS_sigaltstack, NULL, &errand.alternate);
    bool finished = arch_call_on_stack(&errand, NULL, run_errand, stack + STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, &errand.mask, NULL);
    pages_free(stack, STACK_SIZE);
    return finished;
}
