#include "support/loader.h"

#include "arch.h"

#include <dlfcn.h>

BEFORE_SANITIZERS dlsym_function *loader_next_dlsym(void) {
    static _Atomic(void *) known;
    return loader_next(&known, "dlsym");
}

BEFORE_SANITIZERS static void *without_message(void *address) {
    if (!address)
        dlerror();
    return address;
}

BEFORE_SANITIZERS void *loader_find(void *handle, const char *name) {
    dlsym_function *glibc_dlsym = dlvsym(RTLD_NEXT, "dlsym", ARCH_OLDEST_GLIBC);
    return without_message(glibc_dlsym(handle, name));
}

void *loader_find_version(void *handle, const char *name, const char *version) {
    return without_message(dlvsym(handle, name, version));
}

BEFORE_SANITIZERS void *loader_next(_Atomic(void *) *cache, const char *name) {
    void *function = LOAD(*cache);
    if (!function) {
        function = loader_find(RTLD_NEXT, name);
        STORE(*cache, function);
    }
    return function;
}
