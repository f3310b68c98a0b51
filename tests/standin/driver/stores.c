#include "memory.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static char *map(size_t size, int flags, int file) {
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
    if (bytes == MAP_FAILED) {
        perror("simulated driver: mmap");
        abort();
    }
    return bytes;
}

char *store_bytes(struct store *store) {
    if (!store->bytes)
        store->bytes = map(store->size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    return store->bytes;
}

int store_export(struct store *store) {
    if (store->shared_file)
        return store->shared_file;
    int file = memfd_create("simulated device memory", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, (off_t)store->size) != 0)
        return -1;
    char *shared = map(store->size, MAP_SHARED, file);
    if (store->bytes)
        memcpy(shared, store->bytes, store->size);
    store_release(store);
    store->bytes = shared;
    store->shared_file = file;
    return file;
}

bool store_import(struct store *store, int file) {
    off_t size = lseek(file, 0, SEEK_END);
    if (size > 0)
        *store = (struct store){.bytes = map((size_t)size, MAP_SHARED, file), .size = (size_t)size};
    return size > 0;
}

void store_release(struct store *store) {
    if (store->bytes)
        munmap(store->bytes, store->size);
    if (store->shared_file)
        close(store->shared_file);
}
