#include "process/signal_stack.h"

#include "base/heap.h"
#include "base/options.h"
#include "record/threads.h"
#include "support/intern.h"
#include "support/loader.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

static THREAD_LOCAL bool is_wanted;
static THREAD_LOCAL stack_t spare; /* its first page is a guard */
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

bool signal_stack_is_in_use(void) {
    return current_stack().ss_flags & SS_ONSTACK;
}

static void take_back(void *unused) {
    (void)unused;
    is_wanted = false;
    if (current_stack().ss_sp == spare.ss_sp &&
        set_in_kernel(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0)
        return;
    pages_free(spare.ss_sp, spare.ss_size);
    spare.ss_sp = NULL;
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, take_back) == 0;
}

/* The program's handlers that ask for an alternate stack will run here too, so it has as much room
 * as they would have had. Only the pages that they touch cost memory. */
static bool make_spare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct walker *walker = &here.thread->walker;
    pthread_once(&once, create_exit_key);
    spare.ss_size = MIN(walker->stack_end - walker->stack_start, 8 * MIB) + 128 * KIB;
    spare.ss_sp = has_exit_key ? pages_alloc(spare.ss_size) : NULL;
    if (!spare.ss_sp)
        return false;
    mprotect(spare.ss_sp, ARCH_PAGE_SIZE, PROT_NONE);
    pthread_setspecific(exit_key, &spare);
    return true;
}

static void fill_vacancy(void) {
    if (current_stack().ss_flags & SS_DISABLE && (spare.ss_sp || make_spare()))
        set_in_kernel(&spare, NULL);
}

void signal_stack_provide(void) {
    if (is_wanted || !options.signals)
        return;
    is_wanted = true;
    fill_vacancy();
}

EXPORTED BEFORE_SANITIZERS int sigaltstack(const stack_t *restrict ss, stack_t *restrict oss) {
    if (set_in_kernel(ss, oss) != 0)
        return -1;
    if (oss && spare.ss_sp && oss->ss_sp == spare.ss_sp)
        *oss = (stack_t){.ss_flags = SS_DISABLE};
    if (ss && is_wanted && this_thread())
        fill_vacancy();
    return 0;
}
