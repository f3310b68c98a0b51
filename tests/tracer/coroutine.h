#pragma once

#include "standin.h"

#include <sys/mman.h>
#include <ucontext.h>

/* Runs `work` on a stack of its own, with an unreadable page just above it. */
static inline void run_as_coroutine(void (*work)(void)) {
    static ucontext_t outer, inner;
    char *stack = mmap(NULL, MIB + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(mprotect(stack, MIB, PROT_READ | PROT_WRITE));
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = MIB};
    inner.uc_link = &outer;
    makecontext(&inner, work, 0);
    swapcontext(&outer, &inner);
}
