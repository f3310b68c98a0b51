/* The linker sends the shim's own calls of these C library functions here, and those of the
 * archives that it links. The build takes their names from this file. */
#include "support/loader.h"

#include <link.h>
#include <pthread.h>
#include <signal.h>

/* A cancellation must wait for a point of the program's own: one here could leave a lock held, or
 * a report half written. The function's arguments and result are integers and pointers. */
#define WRAP_UNCANCELLED(name)                                                               \
    long real_##name(long, ...) __asm__("__real_" #name);                                    \
    long wrap_##name(long, long, long, long, long, long) __asm__("__wrap_" #name);           \
    __attribute__((used)) long wrap_##name(long a, long b, long c, long d, long e, long f) { \
        int state;                                                                           \
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);                              \
        long result = real_##name(a, b, c, d, e, f);                                         \
        pthread_setcancelstate(state, NULL);                                                 \
        return result;                                                                       \
    }

WRAP_UNCANCELLED(close)
WRAP_UNCANCELLED(nanosleep)
WRAP_UNCANCELLED(open)
WRAP_UNCANCELLED(pause)
WRAP_UNCANCELLED(poll)
WRAP_UNCANCELLED(pread)
WRAP_UNCANCELLED(read)
WRAP_UNCANCELLED(sem_timedwait)
WRAP_UNCANCELLED(sigtimedwait)
WRAP_UNCANCELLED(write)

/* It holds a lock of the loader's, though not the one under which constructors and destructors
 * run. Neither a jump from a signal handler nor a fork may leave that held. */
typedef int object_visitor(struct dl_phdr_info *, size_t, void *);
int real_dl_iterate_phdr(object_visitor *visit, void *data) __asm__("__real_dl_iterate_phdr");
int wrap_dl_iterate_phdr(object_visitor *visit, void *data) __asm__("__wrap_dl_iterate_phdr");
__attribute__((used)) int wrap_dl_iterate_phdr(object_visitor *visit, void *data) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    loader_enter();
    int result = real_dl_iterate_phdr(visit, data);
    loader_leave();
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return result;
}
