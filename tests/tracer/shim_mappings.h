/* Lets a program act when the shim maps memory, which it does while it holds its locks.
 * Link with -rdynamic. */
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Returns false to refuse the memory. */
static bool on_shim_mapping(void);

void *mmap(void *address, size_t length, int protection, int flags, int file, off_t offset) {
    Dl_info caller;
    if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libcudatrace") &&
        !on_shim_mapping()) {
        errno = ENOMEM;
        return MAP_FAILED;
    }
    return (void *)syscall(SYS_mmap, address, length, protection, flags, file, offset);
}
