/* The allocator for jansson. A JSON tree is dropped as soon as it is read, so small trees reuse one
 * buffer: malloc and free took a fifth of a long merge. */
#include "load/read.h"
#include "terminal/terminal.h"

#include <pthread.h>
#include <stdlib.h>

enum { ALIGNMENT = 8, BUFFER_SIZE = 16 << 20, LARGE_SOURCE = 4 << 20 };

static _Thread_local char *buffer;
static _Thread_local size_t used;
static _Thread_local bool overflowed, is_large;

/* A tree is ten times the size of its source, so only one large file is parsed at a time. */
static pthread_mutex_t large_tree = PTHREAD_MUTEX_INITIALIZER;

/* This never returns NULL, which jansson would report as a mistake in the file. */
static void *allocate(size_t size) {
    void *block = malloc(size);
    if (!block)
        fail_for_memory();
    return block;
}

static void *take(size_t size) {
    if (size >= BUFFER_SIZE - used) {
        overflowed = true;
        return allocate(size);
    }
    void *block = buffer + used;
    used += (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    return block;
}

static void give_back(void *block) {
    if ((uintptr_t)block - (uintptr_t)buffer >= BUFFER_SIZE)
        free(block);
}

static void prepare_jansson(void) {
    json_set_alloc_funcs(take, give_back);
    json_object_seed(0);
}

json_t *tree_parse(const char *source, size_t length, json_error_t *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_jansson);
    buffer = buffer ? buffer : allocate(BUFFER_SIZE);
    used = 0;
    overflowed = false;
    is_large = length > LARGE_SOURCE;
    if (is_large)
        pthread_mutex_lock(&large_tree);
    return json_loadb(source, length, JSON_REJECT_DUPLICATES, error);
}

void tree_drop(json_t *root) {
    if (overflowed)
        json_decref(root);
    if (is_large)
        pthread_mutex_unlock(&large_tree);
}

void tree_forget_thread(void) {
    free(buffer);
    buffer = NULL;
}
