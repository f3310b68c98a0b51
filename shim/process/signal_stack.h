/* An alternate signal stack for each thread that uses CUDA, so that its overflow leaves a report.
 * The program's sigaltstack() does not show it, and a stack of the program's own replaces it. */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

/* For the calling thread, once the options are known. Does nothing with signals=0. */
void signal_stack_provide(void);

/* Call before a handler of the program's that asked for the alternate stack. */
void signal_stack_make_room(const ucontext_t *context);
/* Call before a jump, which may leave that handler without the kernel restoring its stack. */
void signal_stack_restore(void);

/* Whether this thread is running on an alternate stack, the shim's or the program's. */
bool signal_stack_is_in_use(void);
