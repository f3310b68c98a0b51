#include "support/own_stack.h"

#include "arch.h"
#include "base/heap.h"

#include <sys/mman.h>

enum { STACK_SIZE = 8 << 20 };

bool run_on_own_stack(void (*job)(void *), void *argument) {
    char *stack = pages_alloc(STACK_SIZE);
    if (!stack)
        return false;
    mprotect(stack, ARCH_PAGE_SIZE, PROT_NONE);
    arch_call_on_stack(job, argument, stack + STACK_SIZE);
    pages_free(stack, STACK_SIZE);
    return true;
}
