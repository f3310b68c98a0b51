#include "support/process.h"

#include "base/clock.h"
#include "base/heap.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct process process;

extern char __start_per_process[], __stop_per_process[];

void process_start(void) {
    process.pid = getpid();
    process.start_ns = clock_ns();
    if (!getcwd(process.directory, sizeof process.directory))
        process.directory[0] = '\0';
}

void process_forget(bool parent_used_cuda) {
    memset(__start_per_process, 0, (uintptr_t)__stop_per_process - (uintptr_t)__start_per_process);
    process.pid = getpid();
    process.start_ns = clock_ns();
    process.forked_from_cuda |= parent_used_cuda;
}

static unsigned long long stat_field(pid_t pid, int field) {
    char path[40], line[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    /* The second field is the command's name, which may hold anything. */
    const char *at = read_small_file(path, line, sizeof line) > 0 ? strrchr(line, ')') : NULL;
    for (int skipped = 2; at && skipped < field; skipped++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

static bool preloads_the_shim(pid_t pid) {
    enum { MOST_READ = 1 << 20 };
    char path[40], *variables = pages_alloc(MOST_READ);
    if (!variables)
        return false;
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    ssize_t length = read_small_file(path, variables, MOST_READ);
    bool found = false;
    for (const char *at = variables; !found && at < variables + length; at += strlen(at) + 1)
        found = starts_with(at, "LD_PRELOAD=") && strstr(at, "cudatrace");
    pages_free(variables, MOST_READ);
    return found;
}

enum { PID_BITS = 22 };
static _Atomic uint64_t run_root; /* its start time, and its pid in the low bits */

void process_find_run(void) {
    enum { PARENT_FIELD = 4, START_TIME_FIELD = 22 };
    if (run_root)
        return;
    int saved_errno = errno;
    pid_t root = getpid(), parent;
    while ((parent = (pid_t)stat_field(root, PARENT_FIELD)) > 0 && preloads_the_shim(parent))
        root = parent;
    run_root = stat_field(root, START_TIME_FIELD) << PID_BITS | (uint64_t)root;
    errno = saved_errno;
}

struct figure process_run_id(void) {
    struct figure id;
    process_find_run();
    snprintf(id.text, sizeof id.text, "%d-%llu", (pid_t)(run_root % (1 << PID_BITS)),
             (unsigned long long)(run_root >> PID_BITS));
    return id;
}

bool process_can_read(uintptr_t address) {
    /* The kernel reads the set before it rejects the operation. */
    return address != 0 &&
           syscall(SYS_rt_sigprocmask, -1, address & -sizeof(uint64_t), NULL, sizeof(uint64_t)) !=
               0 &&
           errno != EFAULT;
}
