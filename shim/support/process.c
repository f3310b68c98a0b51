#include "support/process.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

struct process process;

extern char __start_per_process[], __stop_per_process[];

void process_start(void) {
    process.pid = getpid();
    process.start_ns = clock_ns();
    process_remember_place();
    if (!getcwd(process.directory, sizeof process.directory))
        process.directory[0] = '\0';
}

void process_forget(bool parent_used_cuda) {
    memset(__start_per_process, 0, (uintptr_t)__stop_per_process - (uintptr_t)__start_per_process);
    process.pid = getpid();
    process.start_ns = clock_ns();
    process.forked_from_cuda |= parent_used_cuda;
}

bool process_can_read(uintptr_t address) {
    /* The kernel rejects this call, but first reads the address: EFAULT means unreadable. */
    return address != 0 &&
           syscall(SYS_rt_sigprocmask, -1, address & -sizeof(uint64_t), NULL, sizeof(uint64_t)) !=
               0 &&
           errno != EFAULT;
}
