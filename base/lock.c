#include "base/lock.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

THREAD_LOCAL int locks_held;

/* Most locks are held for under a microsecond. Sleeping lets a holder of lower priority run. */
bool lock_wait(struct lock *lock, int64_t patience_ns) {
    enum { LOOKS_PER_NAP = 2000 };
    int saved_errno = errno;
    for (int64_t nap_ns = 50 * MICROSECOND; patience_ns > 0; patience_ns -= nap_ns) {
        for (int i = 0; i < LOOKS_PER_NAP; i++)
            if (!LOAD(lock->taken) && !atomic_exchange(&lock->taken, true))
                return true;
        nap_ns = nap_ns < MILLISECOND ? nap_ns + nap_ns / 4 : nap_ns;
        syscall(SYS_nanosleep, &(struct timespec){0, nap_ns}, NULL);
        errno = saved_errno;
    }
    locks_held--;
    return false;
}
