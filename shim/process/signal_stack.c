#include "process/signal_stack.h"

#include "base/heap.h"
#include "base/options.h"
#include "record/threads.h"
#include "support/intern.h"
#include "support/loader.h"
#include "support/own_stack.h"

#include <pthread.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHIMS_ROOM = 128 * KIB, LITTLE_ROOM = 16 * KIB, AUTODISARM = INT32_MIN };

static THREAD_LOCAL bool is_wanted, is_open;
static THREAD_LOCAL stack_t spare;
static THREAD_LOCAL stack_t displaced; /* the program's stack, while the spare stands in for it */
static pthread_key_t exit_key;
static bool has_exit_key;

BEFORE_SANITIZERS static int set_in_kernel(const stack_t *stack, stack_t *old) {
    return (int)syscall(SYS_sigaltstack, stack, old);
}

static stack_t current_stack(void) {
    stack_t current = {0};
    set_in_kernel(NULL, &current);
    return current;
}

static bool is_running_on(const stack_t *stack) {
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack->ss_sp < stack->ss_size;
}

bool signal_stack_is_in_use(void) {
    return current_stack().ss_flags & SS_ONSTACK || is_running_on(&displaced);
}

static void take_back(void *unused) {
    (void)unused;
    is_wanted = false;
    if (current_stack().ss_sp == spare.ss_sp &&
        set_in_kernel(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0)
        return;
    pages_free(spare.ss_sp, spare.ss_size);
    spare = (stack_t){0};
    is_open = false;
}

__attribute__((constructor)) static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, take_back) == 0;
}

/* The program's SA_ONSTACK handlers run on the spare too, so it is as large as the thread's stack.
 * That part is opened only when such a handler runs, since mlockall() would make it resident. */
static bool has_spare(void) {
    const struct walker *walker = this_thread() ? &here.thread->walker : NULL;
    size_t size = walker ? MIN(walker->stack_end - walker->stack_start, 8 * MIB) : 8 * MIB;
    size = roundup(size, ARCH_PAGE_SIZE) + ARCH_PAGE_SIZE + SHIMS_ROOM;
    if (!spare.ss_sp && has_exit_key && (spare.ss_sp = stack_reserve(size, SHIMS_ROOM))) {
        spare.ss_size = size;
        pthread_setspecific(exit_key, &spare);
    }
    return spare.ss_sp;
}

static void fill_vacancy(void) {
    if (current_stack().ss_flags & SS_DISABLE && has_spare())
        set_in_kernel(&spare, NULL);
}

void signal_stack_provide(void) {
    if (is_wanted || !options.signals)
        return;
    is_wanted = true;
    fill_vacancy();
}

static void install_spare(void *stack) {
    set_in_kernel(stack, NULL);
}

/* A signal that the shim catches, such as abort()'s, needs a frame that it would not need untraced.
 * If the handler's own stack has little room, the spare takes such frames until the handler returns
 * and the kernel restores that stack. The kernel allows the change only from another stack. */
void signal_stack_make_room(const ucontext_t *context) {
    if (is_running_on(&spare) && !is_open) {
        stack_open(spare.ss_sp, spare.ss_size);
        is_open = true;
    }
    uint64_t all = UINT64_MAX, mask;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    /* A handler that chains to this one may have made the context up. */
    stack_t own = (uintptr_t)context - frame < LITTLE_ROOM ? context->uc_stack : spare;
    if (own.ss_sp == spare.ss_sp || own.ss_flags & AUTODISARM ||
        frame - (uintptr_t)own.ss_sp >= MIN(own.ss_size, LITTLE_ROOM) || !has_spare())
        return;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    displaced = own;
    arch_call_on_stack(&spare, install_spare, (char *)spare.ss_sp + spare.ss_size - KIB);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

BEFORE_SANITIZERS void signal_stack_restore(void) {
    if (displaced.ss_sp &&
        (current_stack().ss_sp != spare.ss_sp || !set_in_kernel(&displaced, NULL)))
        displaced = (stack_t){0};
}

EXPORTED BEFORE_SANITIZERS int sigaltstack(const stack_t *restrict ss, stack_t *restrict oss) {
    signal_stack_restore();
    if (set_in_kernel(ss, oss) != 0)
        return -1;
    if (oss && spare.ss_sp && oss->ss_sp == spare.ss_sp)
        *oss = (stack_t){.ss_flags = SS_DISABLE};
    if (ss && is_wanted && this_thread())
        fill_vacancy();
    return 0;
}
