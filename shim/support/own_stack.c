#include "support/own_stack.h"

#include "arch.h"
#include "base/heap.h"

#include <sys/mman.h>

enum { STACK_SIZE = 8 << 20 };

bool run_on_own_stack(arena_job *job, void *argument) {
    char *stack = pages_alloc(STACK_SIZE);
    if (!stack)
        return false;
    mprotect(stack, ARCH_PAGE_SIZE, PROT_NONE);
    bool finished = arch_call_on_stack(job, argument, with_arena, stack + STACK_SIZE);
    pages_free(stack, STACK_SIZE);
    return finished;
}
