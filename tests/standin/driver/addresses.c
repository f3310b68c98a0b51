#include "memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

/* Below where the kernel places mappings, and outside the sanitizers' shadow memory. */
static const CUdeviceptr FIRST = 0x200000000000, LAST = 0x2a0000000000;

/* Sizes are rounded up to a power of two, and the last address freed is the next one given. */
static struct freed {
    CUdeviceptr address;
    struct freed *next;
} *freed[64];
static CUdeviceptr untouched;

static unsigned size_class(size_t size) {
    return size <= 512 ? 9 : 64 - (unsigned)__builtin_clzl(size - 1);
}

CUdeviceptr addresses_take(size_t size) {
    struct freed *reused = freed[size_class(size)];
    if (reused) {
        CUdeviceptr address = reused->address;
        freed[size_class(size)] = reused->next;
        free(reused);
        return address;
    }
    size = (size_t)1 << size_class(size);
    CUdeviceptr address = FIRST + round_up(untouched, size < 2 * MIB ? 512 : 2 * MIB);
    untouched = address + size - FIRST;
    if (address + size > LAST) {
        fputs("simulated driver: no device addresses are left\n", stderr);
        abort();
    }
    return address;
}

void addresses_return(CUdeviceptr address, size_t size) {
    struct freed *item = malloc(sizeof *item);
    if (!item)
        abort();
    item->address = address;
    LL_PREPEND(freed[size_class(size)], item);
}

bool is_device_address(CUdeviceptr address) {
    return address >= FIRST && address < LAST;
}
