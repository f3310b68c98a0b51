/* uthash on the shim's heap, keyed by addresses. An add that runs out of memory leaves
 * `item->hh.tbl` null. */
#pragma once

#include "base/heap.h"

static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 32);
}

ALWAYS_INLINE uint64_t hash_bytes(const void *key, size_t size) {
    const char *bytes = key;
    uint64_t hash = size, word;
#pragma GCC unroll 4
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_mix(hash, word);
    }
    if (size == 0)
        return hash;
    for (word = 0; size > 0; size--)
        word = word << 8 | (uint8_t)*bytes++;
    return hash_mix(hash, word);
}

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)hash_bytes(key, size))
#define uthash_malloc(size) heap_alloc(size)
#define uthash_free(memory, size) heap_free(memory, size)
#include <uthash.h>
