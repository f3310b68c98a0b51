#include "support/peek.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* By the thread's id: the process's own stops working when its main thread has ended. */
bool peek(void *copy, uintptr_t address, size_t size) {
    int saved_errno = errno;
    struct iovec to = {copy, size}, from = {(void *)address, size};
    long copied = syscall(SYS_process_vm_readv, syscall(SYS_gettid), &to, 1, &from, 1, 0);
    errno = saved_errno;
    return copied == (long)size;
}

bool peek_is_forbidden(void) {
    char original = 0, copy;
    return !peek(&copy, (uintptr_t)&original, sizeof copy);
}
