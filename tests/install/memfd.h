/* The stand-in calls this, and glibc 2.17 lacks it. */
#include <sys/syscall.h>
#include <unistd.h>

#define MFD_CLOEXEC 1
#define memfd_create(name, flags) ((int)syscall(SYS_memfd_create, name, flags))
